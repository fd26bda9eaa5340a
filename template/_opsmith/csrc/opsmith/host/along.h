// A call whose inputs broadcast, and whose kernel runs along some of their dimensions: a row.
// _opsmith/along.py has the same rules.
#pragma once

#include "opsmith/host/broadcast.h"

namespace opsmith::detail {

// The row's first and last dimension, as the user gave them.
struct Along {
  Index first, last;
};

class AlongCall : public BroadcastCall {
 protected:
  // A tensor in the dimensions of the broadcast shape, and one more for a vector's components or a
  // row's saved numbers.
  struct Spread {
    Index sizes[kMaxRank + 1], strides[kMaxRank + 1];  // a stride is 0 where the size is 1
  };

  // Runs of dimensions that every tensor can view as one: the innermost of each, and its size.
  struct Runs {
    Order starts;
    Shape counts;
  };

  // `vmapped` counts the leading dimensions that are vmap's, and that `along` does not see.
  // A subclass calls read_inputs().
  AlongCall(const Declaration& op, Pass pass, std::initializer_list<MaybeTensor> inputs,
            Along along, Index vmapped);

  virtual Index saved_numbers() const = 0;  // of each row
  Form form(int tensor) const override;
  bool has_work() override;
  void finish_launch() override;

  int rank() const { return static_cast<int>(shape_.size()); }
  Index length() const { return numel({shape_.begin() + begin_, shape_.begin() + end_}); }
  bool is_along(int dim) const { return dim >= begin_ && dim < end_; }
  bool is_saved(int tensor) const { return tensor == op_.inputs + op_.outputs - 1; }
  int like(int slot) const { return pass_.tensors[slot].like; }
  std::vector<Spread> spread(const Launch& launch) const;
  // The dimensions of more than one element, inside or outside the row. The innermost is first.
  Order dims_of(bool row) const;
  // Whether a dimension goes on in memory where the one inside it ends.
  bool continues(const Spread& spread, int inner, int dim) const {
    return spread.strides[dim] == spread.strides[inner] * shape_[inner];
  }
  Runs merge(const Order& dims, const std::vector<Spread>& spreads) const;
  // Gives the kernel a dense temporary in place of a slot's tensor. Its innermost dimension is the
  // added one, and then come those of `inner` and of `outer`.
  void detour(int slot, const Shape& shape, const Order& inner, const Order& outer, Buffer& buffer,
              Spread& spread);

 private:
  // A result, and the temporary that the kernel writes in its place.
  struct Detour {
    Tensor result, temporary;
  };

  Shape rows_shape(bool keepdim) const;
  Spread spread(const Buffer& buffer, int tensor) const;

  int begin_, end_;
  std::vector<Detour> detours_;
};

}  // namespace opsmith::detail
