opsmith_add_runtime(BINDINGS host/shaped.cpp derived/summed_result.cpp
                    CPU core/zero.cpp derived/thread_sums.cpp
                    CUDA core/zero.cpp core/finish.cu derived/atomic_sums.cu)
