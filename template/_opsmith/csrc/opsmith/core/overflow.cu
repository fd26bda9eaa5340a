#include <bit>

#include "opsmith/core/cuda.cuh"
#include "opsmith/core/overflow.cuh"

namespace opsmith::detail {
namespace {

template <class F>
__global__ void restore_kernel(const OverflowTable table) {
  for (Index i : grid_stride(Index{table.mask} + 1)) {
    const OverflowTable::Entry entry = table.entries[i];
    if (F* element = reinterpret_cast<F*>(entry.address))
      *element = F(entry.high + (entry.low + *element));
  }
}

}  // namespace

OverflowTable OverflowTable::create(Index terms, Index numel) {
  constexpr Index kTermsForEach = 16 * kLongSum, kMostEntries = 1 << 20;
  if (terms < 4 * kLongSum) return {};
  const Index wanted =
      std::min(2 * numel, std::clamp<Index>(terms / kTermsForEach, 1024, kMostEntries));
  const auto count = std::bit_ceil(static_cast<unsigned>(wanted));
  return {scratch<Entry>(count).data, count - 1};
}

void OverflowTable::restore(DType dtype) const {
  if (!entries) return;
  const auto kernel = dtype == DType::float64 ? restore_kernel<double> : restore_kernel<float>;
  opsmith::launch(kernel, Index{mask} + 1, *this);
}

}  // namespace opsmith::detail
