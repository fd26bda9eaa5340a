// A call whose inputs broadcast and promote as those of a built-in op do.
#pragma once

#include "opsmith/host/call.h"

namespace opsmith::detail {

class BroadcastCall final : public Call {
 public:
  BroadcastCall(const Declaration& op, Pass pass, std::initializer_list<MaybeTensor> inputs);

 private:
  Form form(int tensor) const override;
  DType kernel_dtype(int like, std::optional<DType> own) const override;
  bool may_move(const Tensor& tensor) const override;
  bool has_work() override;

  void check_broadcast() const;
  void promote();

  Shape shape_;
  Order order_;
};

}  // namespace opsmith::detail
