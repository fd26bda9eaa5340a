# Gives nvcc KERNEL_FLAG for all but an op's probe, which must be compiled to plain PTX.
set(is_probe "$<BOOL:$<TARGET_PROPERTY:CUDA_PTX_COMPILATION>>")
add_compile_options("$<$<AND:$<COMPILE_LANGUAGE:CUDA>,$<NOT:${is_probe}>>:${KERNEL_FLAG}>")
