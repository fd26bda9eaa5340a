# Defines the package's two libraries, `cpu` and `cuda`, and opsmith_add_op().
# tools/toolchain.py finds torch and the compilers, and passes them in.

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
# Every build configures first, so Ninja need not judge that by dates.
set(CMAKE_SUPPRESS_REGENERATION ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# A compiler may take 2 GiB, so many cores with little memory must not all run one.
cmake_host_system_information(RESULT machine QUERY TOTAL_PHYSICAL_MEMORY)
math(EXPR jobs "1 + ${machine} / 2048")
set_property(GLOBAL PROPERTY JOB_POOLS compilers=${jobs})
set(CMAKE_JOB_POOL_COMPILE compilers)

if(NOT OPSMITH_TORCH_INCLUDE)
  message(FATAL_ERROR "Build with `make build`, pip or uv, which choose the toolchain.")
endif()
if(OPSMITH_WITH_CUDA)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
  enable_language(CUDA)
endif()

# Torch's own CMake package would demand a full CUDA toolkit.
add_library(torch_stable INTERFACE)
target_include_directories(torch_stable SYSTEM INTERFACE
                           "$<$<COMPILE_LANGUAGE:CXX>:${OPSMITH_TORCH_INCLUDE}>")
foreach(name torch torch_cpu c10)
  find_library(path_of_${name} ${name} PATHS "${OPSMITH_TORCH_LIB}" NO_DEFAULT_PATH NO_CACHE REQUIRED)
  target_link_libraries(torch_stable INTERFACE "${path_of_${name}}")
endforeach()
# The CUDA stream getter resolves through libtorch at load time, so the link must survive.
target_link_options(torch_stable INTERFACE "LINKER:--no-as-needed")
link_libraries(torch_stable ${CMAKE_DL_LIBS})
# The headers in these folders are not the user's, so an editable install does not watch them.
set(system_folders ${OPSMITH_TORCH_INCLUDE} ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES}
    ${CMAKE_CUDA_IMPLICIT_INCLUDE_DIRECTORIES} ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
file(WRITE "${PROJECT_BINARY_DIR}/system_folders.txt" "${system_folders}")

include_directories(. _opsmith/csrc)
# The stable ABI of torch 2.10, for all but ATen code.
add_compile_definitions(
  "$<$<NOT:$<BOOL:$<TARGET_PROPERTY:USES_ATEN>>>:TORCH_TARGET_VERSION=0x020a000000000000>")
add_compile_options(
  # These let loops with branches and maths calls vectorise. Unlike fast-math, they change no value.
  "$<$<COMPILE_LANG_AND_ID:CXX,GNU,Clang>:-fno-math-errno;-fno-trapping-math>"
  "$<$<COMPILE_LANGUAGE:CXX>:-Wformat>"
  "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:--param=vect-epilogues-nomask=0>"
  # A mistake in a kernel would otherwise be reported once for each dtype and derivative.
  "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fmax-errors=1;-ftemplate-backtrace-limit=8>"
  "$<$<COMPILE_LANG_AND_ID:CXX,Clang>:-ferror-limit=1;-Wno-pass-failed;-ftemplate-backtrace-limit=8>"
  "$<$<COMPILE_LANGUAGE:CUDA>:--ftemplate-backtrace-limit=8;-Xcudafe=--error_limit=1>"
  "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;--extended-lambda>"
  # nvcc would only warn of a helper that lacks OP_FN, and then leave out the kernel's code.
  "$<$<COMPILE_LANGUAGE:CUDA>:--diag-error=20011,20014>")
# Index checks on the GPU are asserts.
string(REPLACE "-DNDEBUG" "" CMAKE_CUDA_FLAGS_RELEASE "${CMAKE_CUDA_FLAGS_RELEASE}")

# Bindings are compiled once, for both libraries.
add_library(cpu MODULE _opsmith/csrc/glue/library.cpp)
# A kernel's lambdas look huge until they are inlined, and run several times slower if they are not.
target_compile_options(cpu PRIVATE
  "$<$<CXX_COMPILER_ID:GNU>:--param=max-inline-insns-single=2000;--param=large-stack-frame=8192>")
set(libraries cpu)
if(OPSMITH_WITH_CUDA)
  add_library(cuda MODULE _opsmith/csrc/glue/library.cpp)
  target_compile_definitions(cuda PRIVATE USE_CUDA)
  target_include_directories(cuda SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
  list(APPEND libraries cuda)
endif()
add_library(bindings OBJECT)
set_target_properties(bindings PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(bindings PRIVATE -O2)

foreach(library IN LISTS libraries)
  target_link_libraries(${library} PRIVATE bindings)
  set_target_properties(${library} PROPERTIES PREFIX "_")
  install(TARGETS ${library} LIBRARY DESTINATION ${PROJECT_NAME})
endforeach()

# Adds sources from `folder` to the bindings and to each library.
function(opsmith_add_sources folder)
  cmake_parse_arguments(PARSE_ARGV 1 sources "" "" "BINDINGS;CPU;CUDA")
  foreach(target bindings ${libraries})
    string(TOUPPER ${target} keyword)
    list(TRANSFORM sources_${keyword} PREPEND ${folder}/)
    target_sources(${target} PRIVATE ${sources_${keyword}})
  endforeach()
endfunction()

function(opsmith_add_runtime)
  opsmith_add_sources(_opsmith/csrc/opsmith ${ARGN})
endfunction()

opsmith_add_runtime(BINDINGS host/call.cpp host/layout.cpp host/tensor.cpp)

# ATen code serves both libraries, and ties them to this torch, which import then checks.
function(opsmith_add_aten source)
  if(NOT TARGET aten)
    add_library(aten OBJECT)
    set_target_properties(aten PROPERTIES USES_ATEN ON)
    foreach(library IN LISTS libraries)
      target_link_libraries(${library} PRIVATE aten)
    endforeach()
    file(WRITE "${PROJECT_BINARY_DIR}/_torch_version.txt" "${OPSMITH_TORCH_VERSION}")
    install(FILES "${PROJECT_BINARY_DIR}/_torch_version.txt" DESTINATION ${PROJECT_NAME})
  endif()
  target_sources(aten PRIVATE ${source})
endfunction()

# For a function that several loops run, and that must give the same bits in each.
function(opsmith_round_alike glue)
  set_property(SOURCE ${glue}/cuda.cu APPEND PROPERTY COMPILE_OPTIONS --fmad=false)
  set_property(SOURCE ${glue}/cpu.cpp APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=off
    # g++ 12 vectorises no branch in which a variable's life begins or ends, nor one that goes the
    # same way for the whole loop. These drop its notes of the first, and take the second out.
    "$<$<CXX_COMPILER_ID:GNU>:-fno-lifetime-dse;-fstack-reuse=none;--param=max-unswitch-insns=4000>")
endfunction()

# opsmith_add_op(<name> <its pattern's folder in csrc/opsmith> [ATEN] [CONTIGUOUS] [UNFUSED])
function(opsmith_add_op name engine)
  set(glue _opsmith/csrc/glue/${name})
  opsmith_add_sources(${glue} BINDINGS binding.cpp CPU cpu.cpp CUDA cuda.cu)
  include(_opsmith/csrc/opsmith/${engine}/sources.cmake)  # which may use `name` and `glue`
  if("CONTIGUOUS" IN_LIST ARGN)
    opsmith_add_runtime(CUDA core/transpose.cu)
  endif()
  # Every pass of a maximum must round a term alike: see derived/extremes.h.
  if("UNFUSED" IN_LIST ARGN)
    set_property(SOURCE ${glue}/cpu.cpp APPEND PROPERTY
                 COMPILE_OPTIONS -ffp-contract=off -fno-tree-vectorize -fno-tree-slp-vectorize)
    set_property(SOURCE ${glue}/cuda.cu APPEND PROPERTY COMPILE_OPTIONS --fmad=false)
  endif()
  if("ATEN" IN_LIST ARGN)
    opsmith_add_aten(${glue}/aten.cpp)
  endif()

  # So that the user's files find "arguments.h" whatever their op is called.
  set_property(SOURCE ${glue}/cpu.cpp ${glue}/cuda.cu ${glue}/aten.cpp
               APPEND PROPERTY INCLUDE_DIRECTORIES "${PROJECT_SOURCE_DIR}/${glue}")
  file(GLOB own RELATIVE "${PROJECT_SOURCE_DIR}/ops/${name}"
       ops/${name}/cpu.cpp ops/${name}/cuda.cu ops/${name}/derivatives.py)
  foreach(file IN LISTS own)
    if(file STREQUAL "derivatives.py")
      install(FILES ops/${name}/${file} DESTINATION ${PROJECT_NAME} RENAME _${name}_derivatives.py)
    else()
      set_source_files_properties(${glue}/${file} PROPERTIES COMPILE_DEFINITIONS OPSMITH_HAS_OWN_SOURCE)
    endif()
  endforeach()
endfunction()
