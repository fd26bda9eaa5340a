# Finds the torch of the Python that runs the build, and defines the target `torch_stable`.
# Torch's own CMake package would demand a full CUDA toolkit, and importing torch takes seconds.

execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])"
  OUTPUT_VARIABLE TORCH_DIR OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
file(TO_CMAKE_PATH "${TORCH_DIR}" TORCH_DIR)
if(NOT EXISTS "${TORCH_DIR}/include/torch/csrc/stable/c/shim.h")
  message(FATAL_ERROR "This build needs torch 2.10 or later in ${Python_EXECUTABLE}. Install it, "
                      "then run: pip install --no-build-isolation .")
endif()

add_library(torch_stable INTERFACE)
target_include_directories(torch_stable SYSTEM INTERFACE "${TORCH_DIR}/include")
foreach(name torch torch_cpu c10)
  find_library(path_of_${name} ${name} PATHS "${TORCH_DIR}/lib" NO_DEFAULT_PATH NO_CACHE REQUIRED)
  target_link_libraries(torch_stable INTERFACE "${path_of_${name}}")
endforeach()
if(LINUX)
  # The CUDA stream getter resolves through libtorch at load time, so the link must survive.
  target_link_options(torch_stable INTERFACE "LINKER:--no-as-needed")
endif()
