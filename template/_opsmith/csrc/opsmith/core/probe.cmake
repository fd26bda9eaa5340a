# Finds out what the function of the op `name` does: see probe.h.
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
set(planner "${PROJECT_SOURCE_DIR}/_opsmith/tools/read_probes.py")
add_custom_command(OUTPUT "${plan}/probed.json" "${plan}/probed.h"
                   COMMAND "${Python_EXECUTABLE}" -B "${planner}" ${engine} ${name} "${plan}" ${probes}
                   DEPENDS ${probes} "${planner}" VERBATIM COMMENT "Planning ${name}")
add_custom_target(plan_${name} DEPENDS "${plan}/probed.json")
foreach(library IN LISTS libraries)
  add_dependencies(plan_${name} probe_${library}_${name})
  add_dependencies(${library} plan_${name})
endforeach()
set_property(SOURCE ${glue}/cpu.cpp ${glue}/cuda.cu APPEND PROPERTY INCLUDE_DIRECTORIES "${plan}")
install(FILES "${plan}/probed.json" DESTINATION ${PROJECT_NAME} RENAME _${name}_probed.json)
