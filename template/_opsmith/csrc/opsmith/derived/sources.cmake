opsmith_add_runtime(BINDINGS host/shaped.cpp derived/summed_result.cpp derived/planned/call.cpp
                    CPU core/zero.cpp derived/thread_sums.cpp derived/planned/cpu.cpp
                    CUDA core/zero.cpp core/finish.cu core/transpose.cu derived/atomic_sums.cu)

# The planner writes the op's fast kernels, from its kernel.h.
set(plan "${PROJECT_BINARY_DIR}/plans/${name}")
set(planned_cpu "${plan}/cpu.cpp")
set(planned_cuda "${plan}/cuda.cu")
set(planned)
foreach(library IN LISTS libraries)
  list(APPEND planned "${planned_${library}}")
  target_sources(${library} PRIVATE "${planned_${library}}" "${plan}/plan.h")
  add_dependencies(${library} plan_${name})
endforeach()
add_custom_command(OUTPUT "${plan}/plan.json" "${plan}/plan.h" ${planned}
                   COMMAND "${Python_EXECUTABLE}" -B -m planner ${name} "${plan}" ${libraries}
                   WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}/_opsmith"
                   DEPFILE "${plan}/plan.d" VERBATIM COMMENT "Planning ${name}")
add_custom_target(plan_${name} DEPENDS "${plan}/plan.json")
set_property(SOURCE ${glue}/cpu.cpp ${glue}/cuda.cu APPEND PROPERTY INCLUDE_DIRECTORIES "${plan}")
# The code is unrolled already. An offset that a mask leaves out may overflow.
set_property(SOURCE "${planned_cpu}" _opsmith/csrc/opsmith/derived/planned/cpu.cpp
             PROPERTY COMPILE_OPTIONS -O2 -fwrapv -ffp-contract=fast -Wno-psabi)
if("UNFUSED" IN_LIST ARGN)
  set_property(SOURCE "${planned_cpu}" APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=off)
  set_property(SOURCE "${planned_cuda}" PROPERTY COMPILE_OPTIONS --fmad=false)
endif()
install(FILES "${plan}/plan.json" DESTINATION ${PROJECT_NAME} RENAME _${name}_plan.json)
