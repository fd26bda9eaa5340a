// A call that takes steps along one dimension. _opsmith/steps.py has the same rules.
#pragma once

#include <array>

#include "opsmith/host/along.h"

namespace opsmith::detail {

// The kernel gets every tensor with five dimensions: the steps, three that count rows, and a
// vector's components. A size is 1 where the tensor is broadcast.
//
// Forward saves the states after every `interval` steps, but not those after the last.
class StepsCall final : public AlongCall {
 public:
  StepsCall(const Declaration& op, Pass pass, std::initializer_list<MaybeTensor> inputs,
            Along along, Index vmapped, int interval, int state_size);

 private:
  struct View {
    std::array<Index, 5> sizes, strides;
  };

  Index saved_numbers() const override { return saved_numbers_; }
  Form form(int tensor) const override;
  Launch prepare_launch() override;

  Index saved_numbers_;
  std::vector<View> views_;
};

}  // namespace opsmith::detail
