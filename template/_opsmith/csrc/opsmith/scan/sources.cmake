opsmith_add_runtime(BINDINGS host/broadcast.cpp host/along.cpp host/steps.cpp scan/problem.cpp
                    CPU scan/tiles.cpp
                    CUDA scan/blocks.cpp scan/launch.cpp scan/carry.cu)
include(_opsmith/csrc/opsmith/core/probe.cmake)
# Backward computes the states again, and must find each on the same side of a threshold.
opsmith_round_alike(${glue})
set_property(SOURCE ${glue}/cpu.cpp APPEND PROPERTY COMPILE_DEFINITIONS OPSMITH_INLINES_BOTTOM_UP)
