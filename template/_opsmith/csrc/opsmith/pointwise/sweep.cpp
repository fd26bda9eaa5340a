#include "opsmith/pointwise/sweep.h"

#include <algorithm>

#include "opsmith/host/layout.h"

namespace opsmith::detail::pointwise {
namespace {

// The whole problem, with every result in it and no dimension of size 1.
Sweep whole_sweep(const Launch& launch) {
  const Shape shape = broadcast_shape(launch.buffers);
  // Results come first: scattered writes cost more than scattered reads.
  std::vector<Buffer> by_priority(launch.buffers.size());
  std::rotate_copy(launch.buffers.begin(), launch.buffers.begin() + launch.reads,
                   launch.buffers.end(), by_priority.begin());

  Sweep sweep{.reads = launch.reads, .operands = std::vector<Operand>(launch.buffers.size())};
  for (int dim : stride_order(shape, by_priority)) {
    if (shape[dim] == 1) continue;
    for (std::size_t i = 0; i < launch.buffers.size(); ++i) {
      const Buffer& buffer = launch.buffers[i];
      const Index stride = broadcast_stride(buffer, dim, shape.size());
      sweep.operands[i].strides[sweep.rank] = stride * size_of(buffer.dtype);
      if (stride != 0) sweep.operands[i].numel *= shape[dim];
    }
    sweep.sizes[sweep.rank++] = shape[dim];
  }
  for (std::size_t i = 0; i < launch.buffers.size(); ++i) {
    sweep.operands[i].data = static_cast<char*>(launch.buffers[i].data);
    sweep.operands[i].dtype = launch.buffers[i].dtype;
  }
  return sweep;
}

unsigned broadcast_dims(const Operand& operand, int rank) {
  unsigned dims = 0;
  for (int dim = 0; dim < rank; ++dim) dims |= unsigned{operand.strides[dim] == 0} << dim;
  return dims;
}

void merge_dims(Sweep& sweep) {
  int rank = 0;
  unsigned reduced = 0;
  for (int dim = 0; dim < sweep.rank; ++dim) {
    const auto continues = [&](const Operand& operand) {
      return operand.strides[dim] == operand.strides[rank - 1] * sweep.sizes[rank - 1];
    };
    if (rank > 0 && std::all_of(sweep.operands.begin(), sweep.operands.end(), continues)) {
      sweep.sizes[rank - 1] *= sweep.sizes[dim];
      continue;
    }
    for (Operand& operand : sweep.operands) operand.strides[rank] = operand.strides[dim];
    reduced |= unsigned{sweep.is_reduced(dim)} << rank;
    sweep.sizes[rank++] = sweep.sizes[dim];
  }
  std::fill(sweep.sizes + rank, sweep.sizes + kMaxRank, 1);
  sweep.rank = std::max(rank, 1);
  sweep.reduced = reduced;
}

}  // namespace

std::uint64_t Sweep::present() const {
  std::uint64_t bits = 0;
  for (int i = 0; i < reads; ++i) bits |= std::uint64_t{operands[i].data != nullptr} << i;
  return bits;
}

std::vector<Sweep> plan_sweeps(const Launch& launch) {
  Sweep rest = whole_sweep(launch);
  const auto unwritten = [](const Operand& operand) { return operand.data != nullptr; };
  std::vector<Sweep> sweeps;
  while (std::any_of(rest.operands.begin() + rest.reads, rest.operands.end(), unwritten)) {
    Sweep& sweep = sweeps.emplace_back(rest);
    for (std::size_t i = rest.reads; i < rest.operands.size(); ++i) {
      if (!rest.operands[i].data) continue;
      const unsigned dims = broadcast_dims(rest.operands[i], rest.rank);
      if (sweep.reduced == 0) sweep.reduced = dims;
      sweep.operands[i].summed = dims != 0;
      const bool joins = dims == 0 || dims == sweep.reduced;
      (joins ? rest : sweep).operands[i] = {};
    }
    merge_dims(sweep);
  }
  return sweeps;
}

}  // namespace opsmith::detail::pointwise
