# Enables CUDA if nvcc is there, and chooses the architectures. No GPU is needed.

find_program(OPSMITH_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda
             PATH_SUFFIXES bin)
if(DEFINED ENV{CUDACXX})
  set(OPSMITH_NVCC "$ENV{CUDACXX}")
endif()
if(NOT OPSMITH_NVCC OR "$ENV{OPSMITH_CUDA}" STREQUAL "0")
  message(WARNING "Building for the CPU only: nvcc was not found, or OPSMITH_CUDA is 0. For CUDA "
                  "kernels, put nvcc on PATH or set CUDA_HOME, and build again.")
  set(OPSMITH_WITH_CUDA OFF)
  return()
endif()
set(OPSMITH_WITH_CUDA ON)

set(architectures "$ENV{TORCH_CUDA_ARCH_LIST}")
if(NOT architectures)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE architectures RESULT_VARIABLE failed ERROR_QUIET)
  if(failed OR NOT architectures)
    set(architectures "7.5 8.0 9.0+PTX")
  endif()
endif()
string(REGEX MATCHALL "[^ ,;\r\n]+" architectures "${architectures}")
list(REMOVE_DUPLICATES architectures)

set(CMAKE_CUDA_ARCHITECTURES "")
foreach(architecture IN LISTS architectures)
  if(NOT architecture MATCHES "^([0-9]+)\\.([0-9][af]?)(\\+PTX)?$")
    message(FATAL_ERROR "TORCH_CUDA_ARCH_LIST: '${architecture}' is not an architecture. "
                        "Write numbers, such as \"8.0 9.0+PTX\".")
  elseif(CMAKE_MATCH_3)
    list(APPEND CMAKE_CUDA_ARCHITECTURES "${CMAKE_MATCH_1}${CMAKE_MATCH_2}")
  else()
    list(APPEND CMAKE_CUDA_ARCHITECTURES "${CMAKE_MATCH_1}${CMAKE_MATCH_2}-real")
  endif()
endforeach()
message(STATUS "CUDA architectures: ${architectures}")

set(CMAKE_CUDA_COMPILER "${OPSMITH_NVCC}" CACHE FILEPATH "")
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
enable_language(CUDA)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12.2)
  message(FATAL_ERROR "This build needs nvcc 12.2 or later. Set CUDA_HOME to a newer toolkit, or "
                      "OPSMITH_CUDA=0 to build for the CPU only.")
endif()
