opsmith_add_runtime(BINDINGS host/broadcast.cpp host/along.cpp host/rows.cpp rowwise/problem.cpp
                    CPU rowwise/strips.cpp
                    CUDA core/zero.cpp core/finish.cu rowwise/grid.cpp rowwise/launch.cpp)

include(_opsmith/csrc/opsmith/core/probe.cmake)
# Each sweep computes a term anew, and must round it alike: a maximum is found again by equality,
# and in a row of one element a term less its mean must be 0.
opsmith_round_alike(${glue})
# This one makes the loops over a short row slower.
set_property(SOURCE ${glue}/cpu.cpp APPEND PROPERTY COMPILE_OPTIONS
             "$<$<CXX_COMPILER_ID:GNU>:-fno-loop-unroll-and-jam>")
# Forms of two functions that suit rows: see autodiff/libm.h.
set_property(SOURCE ${glue}/cpu.cpp ${glue}/cuda.cu APPEND PROPERTY
             COMPILE_DEFINITIONS OPSMITH_EXPECTS_MASKED_SCORES OPSMITH_EXPECTS_SHARED_DIVISORS)
