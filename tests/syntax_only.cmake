# Only nvcc's front end reads the kernels. A rowwise op's probe must still be compiled in full.
set(is_probe "$<BOOL:$<TARGET_PROPERTY:CUDA_PTX_COMPILATION>>")
add_compile_options("$<$<AND:$<COMPILE_LANGUAGE:CUDA>,$<NOT:${is_probe}>>:--fdevice-syntax-only>")
