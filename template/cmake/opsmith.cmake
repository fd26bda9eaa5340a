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

# A change to answers.yml, or to the folders in ops/, runs this check again.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS answers.yml tools/rendered.json)
file(GLOB watched CONFIGURE_DEPENDS ops/*)
execute_process(COMMAND "${Python_EXECUTABLE}" "${PROJECT_SOURCE_DIR}/tools/check_glue.py"
                ERROR_VARIABLE problems RESULT_VARIABLE failed)
if(failed)
  message(FATAL_ERROR " ${problems}")
endif()

# A compiler may take 2 GiB, so many cores with little memory must not all run one.
cmake_host_system_information(RESULT machine QUERY TOTAL_PHYSICAL_MEMORY)
math(EXPR jobs "1 + ${machine} / 2048")
set_property(GLOBAL PROPERTY JOB_POOLS compilers=${jobs})
set(CMAKE_JOB_POOL_COMPILE compilers)

include(cmake/torch.cmake)
include(cmake/cuda.cmake)

include_directories(. csrc) # in this order: ops/ must mean the user's folder
link_libraries(torch_stable)
# The stable ABI of torch 2.10, for all but ATen code.
add_compile_definitions(
  "$<$<NOT:$<BOOL:$<TARGET_PROPERTY:USES_ATEN>>>:TORCH_TARGET_VERSION=0x020a000000000000>")
add_compile_options(
  # These let loops with branches and maths calls vectorise. Unlike fast-math, they change no value.
  "$<$<COMPILE_LANG_AND_ID:CXX,GNU,Clang,AppleClang>:-fno-math-errno;-fno-trapping-math>"
  "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:--param=vect-epilogues-nomask=0>"
  # A mistake in a kernel would otherwise be reported once for each dtype and derivative.
  "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fmax-errors=1;-ftemplate-backtrace-limit=8>"
  "$<$<COMPILE_LANG_AND_ID:CXX,Clang,AppleClang>:-ferror-limit=1;-Wno-pass-failed;-ftemplate-backtrace-limit=8>"
  "$<$<COMPILE_LANGUAGE:CUDA>:--ftemplate-backtrace-limit=8;-Xcudafe=--error_limit=1>"
  "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;--extended-lambda>")
# Index checks on the GPU are asserts.
string(REGEX REPLACE "[-/]DNDEBUG" "" CMAKE_CUDA_FLAGS_RELEASE "${CMAKE_CUDA_FLAGS_RELEASE}")

# Bindings are compiled once, for both libraries.
add_library(cpu MODULE csrc/ops/library.cpp)
# A kernel's lambdas look huge until they are inlined, and run several times slower if they are not.
target_compile_options(cpu PRIVATE
  "$<$<CXX_COMPILER_ID:GNU>:--param=max-inline-insns-single=2000;--param=large-stack-frame=8192>")
set(libraries cpu)
if(OPSMITH_WITH_CUDA)
  add_library(cuda MODULE csrc/ops/library.cpp)
  target_compile_definitions(cuda PRIVATE USE_CUDA)
  target_include_directories(cuda SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
  list(APPEND libraries cuda)
endif()
add_library(bindings OBJECT csrc/opsmith/host/call.cpp csrc/opsmith/host/layout.cpp
                            csrc/opsmith/host/tensor.cpp)
set_target_properties(bindings PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(bindings PRIVATE "$<$<CXX_COMPILER_ID:GNU,Clang,AppleClang>:-O2>")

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

# ATen code serves both libraries, and ties them to this torch, which import then checks.
function(opsmith_add_aten source)
  if(NOT TARGET aten)
    add_library(aten OBJECT)
    set_target_properties(aten PROPERTIES USES_ATEN ON)
    foreach(library IN LISTS libraries)
      target_link_libraries(${library} PRIVATE aten)
    endforeach()
    file(STRINGS "${TORCH_DIR}/version.py" version REGEX "^__version__")
    string(REGEX MATCH "[0-9][^+'\"]*" version "${version}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${TORCH_DIR}/version.py")
    file(WRITE "${PROJECT_BINARY_DIR}/_torch_version.txt" "${version}")
    install(FILES "${PROJECT_BINARY_DIR}/_torch_version.txt" DESTINATION ${PROJECT_NAME})
  endif()
  target_sources(aten PRIVATE ${source})
endfunction()

# opsmith_add_op(<name> <pattern> [ATEN] [CONTIGUOUS])
function(opsmith_add_op name pattern)
  set(glue csrc/ops/${name})
  opsmith_add_sources(BINDINGS ${glue}/binding.cpp CPU ${glue}/cpu.cpp CUDA ${glue}/cuda.cu)
  if(pattern STREQUAL "pointwise")
    set(runtime csrc/opsmith/pointwise)
    opsmith_add_sources(BINDINGS ${runtime}/call.cpp ${runtime}/sweep.cpp CPU ${runtime}/tiles.cpp
                        CUDA ${runtime}/walk.cpp ${runtime}/finish.cu)
  else()
    set(zero csrc/opsmith/custom/zero.cpp)
    opsmith_add_sources(BINDINGS csrc/opsmith/shaped/call.cpp CPU ${zero} CUDA ${zero})
  endif()
  if("CONTIGUOUS" IN_LIST ARGN)
    opsmith_add_sources(CUDA csrc/opsmith/cuda/transpose.cu)
  endif()
  if("ATEN" IN_LIST ARGN)
    opsmith_add_aten(${glue}/aten.cpp)
  endif()

  # So that the user's files find "arguments.h" whatever their op is called.
  set_source_files_properties(${glue}/cpu.cpp ${glue}/cuda.cu ${glue}/aten.cpp
                              PROPERTIES INCLUDE_DIRECTORIES "${PROJECT_SOURCE_DIR}/${glue}")
  # Adding or removing one of these files configures the build again.
  file(GLOB own CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/ops/${name}"
       ops/${name}/cpu.cpp ops/${name}/cuda.cu ops/${name}/derivatives.py)
  foreach(file IN LISTS own)
    if(file STREQUAL "derivatives.py")
      install(FILES ops/${name}/${file} DESTINATION ${PROJECT_NAME} RENAME _${name}_derivatives.py)
    else()
      set_source_files_properties(${glue}/${file} PROPERTIES COMPILE_DEFINITIONS OPSMITH_HAS_OWN_SOURCE)
    endif()
  endforeach()
endfunction()
