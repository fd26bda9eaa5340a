opsmith_add_runtime(BINDINGS host/broadcast.cpp host/rows.cpp rowwise/problem.cpp
                    CPU rowwise/strips.cpp
                    CUDA core/zero.cpp core/finish.cu rowwise/grid.cpp rowwise/launch.cpp)

# The probe finds out what the op's function does: see probe.h.
set(plan "${PROJECT_BINARY_DIR}/plans/${name}")
add_library(probe_cpu_${name} OBJECT ${glue}/probe.cpp)
target_compile_options(probe_cpu_${name} PRIVATE -O3 -fno-lto
  # These would merge calls of reductions, or copy one into the two sides of a branch.
  "$<$<CXX_COMPILER_ID:GNU>:-fno-crossjumping;-fno-thread-jumps;-fno-split-paths>")
if(OPSMITH_WITH_CUDA)
  file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/probes/${name}.cu" CONTENT "#include \"probe.cpp\"\n")
  add_library(probe_cuda_${name} OBJECT "${PROJECT_BINARY_DIR}/probes/${name}.cu")
  set_target_properties(probe_cuda_${name} PROPERTIES CUDA_PTX_COMPILATION ON
                        CUDA_ARCHITECTURES 90-virtual)
endif()
set(probes)
foreach(library IN LISTS libraries)
  target_include_directories(probe_${library}_${name} PRIVATE ${glue})
  list(APPEND probes $<TARGET_OBJECTS:probe_${library}_${name}>)
endforeach()
set(planner "${PROJECT_SOURCE_DIR}/_opsmith/tools/plan_rows.py")
add_custom_command(OUTPUT "${plan}/row_plan.json" "${plan}/row_plan.h"
                   COMMAND "${Python_EXECUTABLE}" -B "${planner}" ${name} "${plan}" ${probes}
                   DEPENDS ${probes} "${planner}" VERBATIM COMMENT "Planning ${name}")
add_custom_target(plan_${name} DEPENDS "${plan}/row_plan.json")
foreach(library IN LISTS libraries)
  add_dependencies(plan_${name} probe_${library}_${name})
  add_dependencies(${library} plan_${name})
endforeach()
set_property(SOURCE ${glue}/cpu.cpp ${glue}/cuda.cu APPEND PROPERTY INCLUDE_DIRECTORIES "${plan}")
# Each sweep computes a term anew, and must round it alike: a maximum is found again by equality,
# and in a row of one element a term less its mean must be 0.
set_property(SOURCE ${glue}/cuda.cu APPEND PROPERTY COMPILE_OPTIONS --fmad=false)
set_property(SOURCE ${glue}/cpu.cpp APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=off
  # g++ 12 vectorises no branch in which a variable's life begins or ends, nor one that goes the
  # same way for the whole loop. These drop its notes of the first, and take the second out.
  "$<$<CXX_COMPILER_ID:GNU>:-fno-lifetime-dse;-fstack-reuse=none;--param=max-unswitch-insns=4000>"
  # This one makes the loops over a short row slower.
  "$<$<CXX_COMPILER_ID:GNU>:-fno-loop-unroll-and-jam>")
# Forms of two functions that suit rows: see autodiff/libm.h.
set_property(SOURCE ${glue}/cpu.cpp ${glue}/cuda.cu APPEND PROPERTY
             COMPILE_DEFINITIONS OPSMITH_EXPECTS_MASKED_SCORES OPSMITH_EXPECTS_SHARED_DIVISORS)
install(FILES "${plan}/row_plan.json" DESTINATION ${PROJECT_NAME} RENAME _${name}_row_plan.json)
