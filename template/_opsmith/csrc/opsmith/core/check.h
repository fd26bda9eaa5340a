// Turns a failed CUDA launch into an error that names the op, the cause and the fix.
#pragma once

#include <cuda_runtime_api.h>

#include "opsmith/core/launch.h"

namespace opsmith::detail {

inline std::string explain(cudaError_t error) {
  const auto release = [](int version) {
    return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
  };
  switch (error) {
    case cudaErrorInsufficientDriver:
    case cudaErrorCallRequiresNewerDriver:
    case cudaErrorUnsupportedPtxVersion: {
      int driver = 0;
      cudaDriverGetVersion(&driver);
      return "the NVIDIA driver serves CUDA " + release(driver) + ", too old for the nvcc " +
             release(CUDART_VERSION) +
             " that built this package. Update the driver, or set CUDA_HOME to an older toolkit "
             "and build again.";
    }
    case cudaErrorNoKernelImageForDevice:
      return "this package has no code for this GPU. Build it again with the GPU's architecture in "
             "TORCH_CUDA_ARCH_LIST.";
    default: return std::string("CUDA error: ") + cudaGetErrorString(error);
  }
}

// Of the current device. check_launch() reports a failure.
inline int device_attribute(cudaDeviceAttr which) {
  int device = 0, value = 0;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&value, which, device);
  return value;
}

// Raises if the last launch failed.
inline void check_launch(const Host& host) {
  const cudaError_t error = cudaGetLastError();
  if (error != cudaSuccess) host.fail(explain(error));
}

}  // namespace opsmith::detail
