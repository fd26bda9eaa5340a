// Messages between the blocks of a cluster, which compute capability 9.0 brought.
//
// A thread stores a number straight into another block's shared memory. The store counts its bytes
// on a barrier there, and that block waits until all that it expects have come. So there is no
// fence, and an exchange takes a quarter of the time of one through global memory.
#pragma once

#include "opsmith/base.h"

namespace opsmith::detail::rowwise {

#if __CUDA_ARCH__ >= 900
#define OPSMITH_CLUSTER_ASM(...) asm volatile(__VA_ARGS__ : "memory")
#else
#define OPSMITH_CLUSTER_ASM(...) __trap()  // the host launches no clusters
#endif

// A barrier, at the same place in every block's shared memory.
class Inbox {
 public:
  __device__ __forceinline__ explicit Inbox(const void* barrier) : barrier_(shared(barrier)) {}

  // One thread of each block calls this, and then all threads call wait_for_cluster().
  __device__ __forceinline__ void open() const {
    OPSMITH_CLUSTER_ASM(
        "mbarrier.init.shared::cta.b64 [%0], 1;"
        "fence.mbarrier_init.release.cluster;" ::"r"(barrier_));
  }

  static __device__ __forceinline__ void wait_for_cluster() {
    OPSMITH_CLUSTER_ASM("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::);
  }

  // Sets another block's copy of `target`.
  __device__ __forceinline__ void send(unsigned block, float* target, float value) const {
    OPSMITH_CLUSTER_ASM(
        "{.reg .u32 target, barrier;"
        "mapa.shared::cluster.u32 target, %0, %2; mapa.shared::cluster.u32 barrier, %1, %2;"
        "st.async.shared::cluster.mbarrier::complete_tx::bytes.f32 [target], %3, [barrier];}"
        :
        : "r"(shared(target)), "r"(barrier_), "r"(block), "f"(value));
  }

  // All threads of the block call it. `turn` counts this inbox's earlier exchanges.
  __device__ __forceinline__ void receive(unsigned bytes, unsigned turn) const {
    if (threadIdx.x == 0)
      OPSMITH_CLUSTER_ASM("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier_),
                          "r"(bytes));
    OPSMITH_CLUSTER_ASM(
        "{.reg .pred has_come; again: mbarrier.try_wait.parity.shared::cta.b64 has_come, [%0], %1;"
        "@!has_come bra again;}" : : "r"(barrier_),
        "r"(turn % 2));
  }

 private:
  static __device__ __forceinline__ unsigned shared(const void* address) {
    return __cvta_generic_to_shared(address);
  }

  unsigned barrier_;
};

#undef OPSMITH_CLUSTER_ASM

}  // namespace opsmith::detail::rowwise
