# Defines the package's two libraries, `cpu` and `cuda`, and opsmith_add_op().

foreach(language CXX CUDA)
  set(CMAKE_${language}_STANDARD 20)
  set(CMAKE_${language}_STANDARD_REQUIRED ON)
  set(CMAKE_${language}_EXTENSIONS OFF)
  # Two Opsmith packages in one process must not share symbols.
  set(CMAKE_${language}_VISIBILITY_PRESET hidden)
endforeach()
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

include(cmake/torch.cmake)
include(cmake/cuda.cmake)

include_directories(. csrc)
link_libraries(torch_stable)
add_compile_definitions(TORCH_TARGET_VERSION=0x020a000000000000) # the stable ABI of torch 2.10
add_compile_options(
  # These let loops with branches and maths calls vectorise. Unlike fast-math, they change no value.
  "$<$<COMPILE_LANG_AND_ID:CXX,GNU,Clang,AppleClang>:-fno-math-errno;-fno-trapping-math>"
  "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:--param=vect-epilogues-nomask=0>"
  "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;--extended-lambda>")

# Bindings are compiled once, for both libraries.
add_library(cpu MODULE csrc/ops/library.cpp)
set(libraries cpu)
if(OPSMITH_WITH_CUDA)
  add_library(cuda MODULE csrc/ops/library.cpp)
  target_compile_definitions(cuda PRIVATE USE_CUDA)
  list(APPEND libraries cuda)
endif()
add_library(bindings OBJECT csrc/opsmith/host/call.cpp csrc/opsmith/host/layout.cpp
                            csrc/opsmith/host/tensor.cpp)
set_target_properties(bindings PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(bindings PRIVATE "$<$<CXX_COMPILER_ID:GNU,Clang,AppleClang>:-O1>")

# Named like extension modules, so that Python's import system can find them.
set(suffix .so)
if(WIN32)
  set(suffix .pyd)
endif()
foreach(library IN LISTS libraries)
  target_link_libraries(${library} PRIVATE bindings)
  set_target_properties(${library} PROPERTIES PREFIX "_" SUFFIX ${suffix})
  install(TARGETS ${library} LIBRARY DESTINATION ${PROJECT_NAME})
endforeach()

function(opsmith_add_sources)
  cmake_parse_arguments(PARSE_ARGV 0 sources "" "" "BINDINGS;CPU;CUDA")
  target_sources(bindings PRIVATE ${sources_BINDINGS})
  target_sources(cpu PRIVATE ${sources_CPU})
  if(OPSMITH_WITH_CUDA)
    target_sources(cuda PRIVATE ${sources_CUDA})
  endif()
endfunction()

function(opsmith_add_op name)
  set(glue csrc/ops/${name})
  set(runtime csrc/opsmith/pointwise)
  opsmith_add_sources(BINDINGS ${glue}/binding.cpp CPU ${glue}/cpu.cpp CUDA ${glue}/cuda.cu)
  opsmith_add_sources(BINDINGS ${runtime}/call.cpp ${runtime}/sweep.cpp CPU ${runtime}/tiles.cpp
                      CUDA ${runtime}/walk.cpp ${runtime}/finish.cu)
  # So that kernel.h finds "arguments.h" whatever its op is called.
  set_source_files_properties(${glue}/cpu.cpp ${glue}/cuda.cu
                              PROPERTIES INCLUDE_DIRECTORIES "${PROJECT_SOURCE_DIR}/${glue}")
endfunction()
