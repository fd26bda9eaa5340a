// A call whose inputs broadcast, and whose kernel runs along some of their dimensions: a row.
// _opsmith/rows.py has the same rules.
#pragma once

#include <array>

#include "opsmith/host/broadcast.h"

namespace opsmith::detail {

// The row's first and last dimension, as the user gave them.
struct Along {
  Index first, last;
};

// The kernel gets every tensor with four dimensions: the row, and then three that count rows. A
// result that has a stride of 0 on some of those three is a gradient that is summed over them. They
// come first, and are the same for all such gradients.
//
// A tensor that cannot be viewed so goes through a temporary one that can. For a gradient that must
// be summed further, as along part of a row, torch then does the rest.
class RowsCall final : public BroadcastCall {
 public:
  // `vmapped` counts the leading dimensions that are vmap's, and that `along` does not see.
  RowsCall(const Declaration& op, Pass pass, std::initializer_list<MaybeTensor> inputs, Along along,
           Index vmapped, const RowFacts& facts);

 private:
  // A tensor in the dimensions of the broadcast shape, and one more for a row's saved numbers.
  struct Spread {
    Index sizes[kMaxRank + 1], strides[kMaxRank + 1];  // a stride is 0 where the size is 1
  };

  struct View {
    std::array<Index, 4> sizes, strides;
  };

  // A result, and the temporary that the kernel writes in its place.
  struct Detour {
    int slot;
    Tensor temporary;
  };

  Form form(int tensor) const override;
  bool has_work() override;
  Launch prepare_launch() override;
  void finish_launch() override;

  int rank() const { return static_cast<int>(shape_.size()); }
  Index length() const { return numel({shape_.begin() + begin_, shape_.begin() + end_}); }
  bool is_along(int dim) const { return dim >= begin_ && dim < end_; }
  bool is_saved(int tensor) const { return tensor == op_.inputs + op_.outputs - 1; }
  int like(int slot) const { return pass_.tensors[slot].like; }
  const MaybeTensor& tensor_in(int slot) const;
  Shape rows_shape(bool keepdim) const;
  Spread spread(const Buffer& buffer, int tensor) const;
  Tensor view(int slot) const;
  unsigned broadcast_dims(const Spread& spread) const;
  void detour(int slot, const Shape& shape, const Order& order, Buffer& buffer, Spread& spread);

  const RowFacts& facts_;
  int begin_, end_;
  std::vector<View> views_;
  std::vector<Detour> detours_;
};

}  // namespace opsmith::detail
