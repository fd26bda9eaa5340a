// A fast path for kernel_size 1, as a banded matrix product. band.cuh has the idea.
#include "backward.cuh"
#include "forward.cuh"

namespace OP_NAMESPACE {

bool has_32_bit_offsets(const auto& view) {
  Index last = 0;
  for (int dim = 0; dim < 4; ++dim) last += view.size(dim) * view.stride(dim);
  return view.numel() > 0 && std::max(last, view.numel()) < (1 << 30);
}

// Calls run(tiles), with the constant that the band needs, if the call suits these kernels.
template <class T>
bool with_tiles(const Params& op, const View<const T, 4>& first, const View<const T, 4>& second,
                const auto& volume, const auto& run) {
  cudaFuncAttributes kernel{};
  cudaFuncGetAttributes(&kernel, forward_kernel<T, 3>);
  const bool has_tf32 = kernel.ptxVersion >= 80;
  const bool small = std::max({op.pad_size, op.max_displacement, op.stride2}) < 1024 &&
                     has_32_bit_offsets(first) && has_32_bit_offsets(second) &&
                     has_32_bit_offsets(volume);
  if (!has_tf32 || !small || op.kernel_size != 1 || op.stride2 % op.stride1 != 0 || op.D > 25)
    return false;
  op.D <= 9    ? run(std::integral_constant<int, 3>{})
  : op.D <= 17 ? run(std::integral_constant<int, 4>{})
               : run(std::integral_constant<int, 5>{});
  return true;
}

template <class T>
  requires(sizeof(T) <= 4)
bool fast_forward(const Forward<T>& op) {
  return with_tiles(op, op.input1, op.input2, op.out, [&](auto tiles) {
    const Geometry s(op);
    const Index shifts = cdiv(op.D, kRows), columns = cdiv(op.Q, s.phases * kColumns);
    const unsigned blocks = cdiv(op.N * op.P * shifts * columns * s.phases, kWarps);
    launch(forward_kernel<T, decltype(tiles)::value>, Blocks{blocks, {32, kWarps}}, s,
           Tasks{s.phases, shifts, columns, op.P}, op.input1, op.input2, op.out);
  });
}

template <class T>
  requires(sizeof(T) <= 4)
bool fast_backward(const Backward<T>& op) {
  return with_tiles(op, op.input1, op.input2, op.grad_out, [&](auto tiles) {
    const Geometry s(op);
    for (const auto& grad : std::array{op.grad_input1, op.grad_input2}) {
      // No warp takes the pixels before the first that has an output.
      if (grad && s.start > 0) cudaMemsetAsync(grad.data, 0, grad.numel() * sizeof(T), stream());
    }
    const std::array sides{Side<T>{op.grad_input1, op.input2, 1},
                           Side<T>{op.grad_input2, op.input1, -1}};
    using B = Block<decltype(tiles)::value>;
    const Index channels = cdiv(op.C, B::kWarps * kChannels);
    const Index columns = cdiv(op.W, op.stride2 * kColumns), rows = cdiv(op.H, op.stride2 * B::kRows);
    const unsigned blocks = op.N * rows * columns * channels * s.phases * s.phases;
    launch(backward_kernel<T, decltype(tiles)::value>, Blocks{{blocks, 2}, B::kThreads}, s,
           Tasks{s.phases, channels, columns, rows}, sides, op.grad_out);
  });
}

constexpr bool kZeroOutputs = false;
constexpr bool kZeroGradients = false;

}  // namespace OP_NAMESPACE
