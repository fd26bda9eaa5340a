// What a binding hands to a kernel. No torch header is needed to read it, so kernels build fast.
#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <vector>

#include "opsmith/core/declaration.h"

namespace opsmith::detail {

// A tensor's memory. Strides count elements.
struct Buffer {
  bool present = false;
  void* data = nullptr;
  DType dtype = DType::float32;
  int rank = 0;
  const Index* sizes = nullptr;
  const Index* strides = nullptr;
  void* handle = nullptr;  // the tensor itself

  Index numel() const {
    Index count = 1;
    for (int dim = 0; dim < rank; ++dim) count *= sizes[dim];
    return count;
  }

  // How many elements lie from its first to its last, both included.
  Index extent() const {
    Index last = 0;
    for (int dim = 0; dim < rank; ++dim) last += (sizes[dim] - 1) * strides[dim];
    return present && numel() > 0 ? last + 1 : 0;
  }
};

// The services of the call in progress.
class Host {
 public:
  // Uninitialised memory on the call's device, which lives until its kernels have run.
  virtual void* scratch(Index bytes) = 0;
  // Raises a RuntimeError that starts with the op's name.
  [[noreturn]] virtual void fail(const std::string& message) const = 0;
  // Whether torch is set to use deterministic algorithms, even if only to warn. It calls Python.
  virtual bool is_deterministic() const = 0;
  // Raises or warns if torch is set to use deterministic algorithms.
  virtual void nondeterministic() const = 0;
  // A declared tensor's shape as the kernel indexes it, and whether it is kept channels-last.
  virtual std::vector<Index> kernel_shape(int tensor) const = 0;
  virtual bool is_channels_last(int tensor) const = 0;
  // A dense copy of the tensor in a slot that the pass reads. `order` is innermost first.
  virtual Buffer rearranged(int slot, const std::vector<int>& order) = 0;
  // An uninitialised dense tensor, which lives as scratch memory does.
  virtual Buffer temporary(const std::vector<Index>& sizes, const std::vector<int>& order,
                           DType dtype) = 0;
  // Sums `parts` over the dimensions in which `result` has a size of 1, in a fixed order. Each may
  // be any view of the tensor that it belongs to.
  virtual void sum_into(const Buffer& result, const Buffer& parts) = 0;
  // Takes ownership of a tensor that ATen code made, as the pass's result at that position.
  virtual void adopt(int result, void* handle) = 0;

 protected:
  ~Host() = default;
};

struct Launch {
  Host& host;
  const PassSpec& pass;
  DType dtype;
  void* stream;                 // null on the CPU
  std::vector<Buffer> buffers;  // one for each slot of the pass
  int reads;
};

// A copy of `batch` dense matrices, each transposed.
struct Transposition {
  Index batch, rows, columns;
  int element_bytes = 0;
  void* to = nullptr;
  const void* from = nullptr;
  void* stream = nullptr;
};

// Set where a library has such a copy of its own. It returns false to leave one to torch.
inline bool (*fast_transpose)(const Transposition&, const Host&) = nullptr;

// Each library defines this for its own device.
void* current_stream(int device_index);

}  // namespace opsmith::detail
