#pragma once

#include <cuda_runtime_api.h>

#include "opsmith/launch.h"

namespace opsmith::detail {

// Raises if the last launch failed.
inline void check_launch(const Host& host) {
  const cudaError_t error = cudaGetLastError();
  if (error == cudaSuccess) return;
  std::string message = std::string("CUDA error: ") + cudaGetErrorString(error);
  if (error == cudaErrorNoKernelImageForDevice || error == cudaErrorUnsupportedPtxVersion) {
    message += ". Rebuild with this GPU's architecture in TORCH_CUDA_ARCH_LIST.";
  }
  host.fail(message);
}

}  // namespace opsmith::detail
