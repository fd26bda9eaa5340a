// A call that reduces over rows. _opsmith/rows.py has the same rules.
#pragma once

#include <array>

#include "opsmith/host/along.h"

namespace opsmith::detail {

// The kernel gets every tensor with four dimensions: the row, and then three that count rows. A
// result that has a stride of 0 on some of those three is a gradient that is summed over them. They
// come first, and are the same for all such gradients.
//
// A tensor that cannot be viewed so goes through a temporary one that can. For a gradient that must
// be summed further, as along part of a row, torch then does the rest.
class RowsCall final : public AlongCall {
 public:
  RowsCall(const Declaration& op, Pass pass, std::initializer_list<MaybeTensor> inputs, Along along,
           Index vmapped, const RowFacts& facts);

 private:
  struct View {
    std::array<Index, 4> sizes, strides;
  };

  Index saved_numbers() const override { return facts_.saved; }
  Launch prepare_launch() override;
  unsigned broadcast_dims(const Spread& spread) const;

  const RowFacts& facts_;
  std::vector<View> views_;
};

}  // namespace opsmith::detail
