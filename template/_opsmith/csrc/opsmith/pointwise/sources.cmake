opsmith_add_runtime(BINDINGS host/broadcast.cpp pointwise/sweep.cpp
                    CPU pointwise/tiles.cpp
                    CUDA pointwise/walk.cpp core/finish.cu)
