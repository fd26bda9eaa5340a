// A call whose inputs broadcast and promote as those of a built-in op do.
#pragma once

#include "opsmith/host/call.h"

namespace opsmith::detail {

class BroadcastCall : public Call {
 public:
  BroadcastCall(const Declaration& op, Pass pass, std::initializer_list<MaybeTensor> inputs);

 protected:
  // This one leaves it to a subclass to call read_inputs().
  struct Unread {};
  BroadcastCall(const Declaration& op, Pass pass, std::initializer_list<MaybeTensor> inputs,
                Unread);

  Form form(int tensor) const override;
  DType kernel_dtype(int like, std::optional<DType> own) const override;
  bool may_move(const Tensor& tensor) const override;
  bool has_work() override;

  // Checks that an input broadcasts to a shape.
  void check_broadcast(int input, const Shape& shape) const;

  Shape shape_;  // of all but the per_row inputs
  Order order_;

 private:
  // An input's sizes and strides, less those of a vector's last dimension.
  Buffer leading_geometry(int input) const;
  void promote();
};

}  // namespace opsmith::detail
