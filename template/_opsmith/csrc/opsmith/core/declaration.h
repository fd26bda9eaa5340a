// What an op's answers say of its tensors and passes. The binding and the kernels both read it.
#pragma once

#include "opsmith/core/dtypes.h"

namespace opsmith::detail {

// `real` is the call's floating dtype, `acc` the one that it computes in, and `fixed` one that
// the tensor declares. `chosen` is a floating one that it declares, for all but float64 calls.
enum class Element : std::uint8_t { real, acc, fixed, chosen };

enum class Layout : std::uint8_t { automatic, row_major, channels_last };

// What a gather or a scatter makes of an element's terms.
enum class Reduction : std::uint8_t { sum, max, min };

struct TensorSpec {
  const char* name;
  Element element;
  DType dtype = DType::float32;  // of a `fixed` or `chosen` element
  Layout layout;
  bool differentiable = false;
  bool optional = false;
  int dtype_of = -1;     // the input whose dtype this output has
  bool per_row = false;  // it has one value for each row
  bool keepdim = false;  // and sizes of 1 in place of the row's dimensions
  int components = 0;    // the size of a vector's last dimension, which does not broadcast
  int state = -1;        // the state of a scan whose first or last value it is
  // The rest is for tensors with a declared shape.
  const char* shape = "";
  int rank = 0;           // without the batch dimensions
  bool batched = false;   // its shape starts with ...
  bool gathered = false;  // an output of which each thread computes one element
  // For each dimension that the kernel sees, a number that all dimensions of that size share.
  // It is negative if the size is a literal.
  int axes[8] = {};
  Reduction reduction = Reduction::sum;
  int index_of = -1;  // for an argmax or an argmin, the tensor that it belongs to

  constexpr int kernel_rank() const { return rank + batched; }
  constexpr bool is_floating() const { return element != Element::fixed; }

  // Its dtype in a call whose floating dtype is `call`.
  constexpr DType dtype_in(DType call) const {
    if (element == Element::chosen && call == DType::float64) return call;
    return element == Element::real ? call : element == Element::acc ? compute_dtype(call) : dtype;
  }
};

// An op and its derivatives. The last two are the tangents of `backward` and of `tangent`.
enum class Pass : std::uint8_t { forward, backward, tangent, backward_tangent, tangent_tangent };

// What a tensor of a pass is to the declared tensor that it is like.
enum class Role : std::uint8_t {
  value,       // that tensor itself
  seed,        // the incoming gradient of an output, or the tangent of an input
  dot,         // at second order, the tangent of a value
  seed_dot,    // at second order, the tangent of a seed
  derivative,  // what a derivative's pass writes
};

enum class Use : std::uint8_t { read, written };

struct PassTensor {
  const char* name;
  Role role;
  int like;
  Use use;
};

// A pass's slots are its tensors in the order of its schema: the op's inputs, the others that it
// reads, and then those that it writes.
struct PassSpec {
  Pass kind;
  int order;     // of the derivative
  bool reverse;  // it writes the gradients of inputs, not outputs or their tangents
  const PassTensor* tensors;
  int slots;

  constexpr int count(Use use) const {
    int found = 0;
    for (int slot = 0; slot < slots; ++slot) found += tensors[slot].use == use;
    return found;
  }

  constexpr int count(Role role) const {
    int found = 0;
    for (int slot = 0; slot < slots; ++slot) found += tensors[slot].role == role;
    return found;
  }

  // -1 if the pass has no such tensor.
  constexpr int slot_of(Role role, int like) const {
    for (int slot = 0; slot < slots; ++slot) {
      if (tensors[slot].role == role && tensors[slot].like == like) return slot;
    }
    return -1;
  }
};

struct Declaration {
  const char* package;
  const char* name;
  const TensorSpec* tensors;  // inputs, then outputs, then sums
  int inputs;
  int outputs;
  const PassSpec* passes;
  int pass_count;
  DTypeSet dtypes;
  bool derived;  // its derivatives follow from its forward, rather than being written by hand
  bool contiguous;
  bool aten = false;
  int sums = 0;  // what forward() adds to and finish() reads. No pass has a slot for them

  constexpr const PassSpec& pass(Pass kind) const {
    int i = 0;
    while (passes[i].kind != kind) ++i;
    return passes[i];
  }
};

// What the binding of a rowwise op needs to know of its function.
struct RowFacts {
  int saved;  // how many numbers of each row forward saves for backward
  bool uses_position;
  bool has_max;  // or a minimum
};

// Whether an output is a maximum or a minimum.
constexpr bool has_extremes(const Declaration& op) {
  bool found = false;
  for (int i = op.inputs; i < op.inputs + op.outputs; ++i)
    found |= op.tensors[i].reduction != Reduction::sum;
  return found;
}

}  // namespace opsmith::detail
