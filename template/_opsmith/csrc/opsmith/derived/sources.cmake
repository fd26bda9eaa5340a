opsmith_add_runtime(BINDINGS host/shaped.cpp
                    CPU core/zero.cpp
                    CUDA core/zero.cpp core/finish.cu)
