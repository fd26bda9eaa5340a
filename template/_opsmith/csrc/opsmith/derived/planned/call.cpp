#include "opsmith/derived/planned/call.h"

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "opsmith/core/overflow.h"

namespace opsmith::detail::planned {

bool Operand::is_aligned(int width) const {
  bool aligned = reinterpret_cast<std::uintptr_t>(data) % (width * size_of(dtype)) == 0;
  int unit_strides = 0;
  for (int dim = 0; dim < rank; ++dim) {
    if (sizes[dim] == 1 || strides[dim] % width == 0) continue;
    aligned &= strides[dim] == 1 && ++unit_strides == 1;
  }
  return aligned;
}

bool Call::is_ordinary() const {
  bool has_seed = is(Pass::forward);
  for (int slot = 0; slot < launch.pass.slots; ++slot) {
    const Buffer& buffer = launch.buffers[slot];
    if (buffer.present && buffer.numel() == 0) return false;
    has_seed |= buffer.present && launch.pass.tensors[slot].role == Role::seed;
  }
  return has_seed;
}

bool Call::needs(std::initializer_list<int> inputs) const {
  return std::any_of(inputs.begin(), inputs.end(),
                     [&](int like) { return has(Role::derivative, like); });
}

Operand Call::result(Role role, int like) const {
  static constexpr Index kNone[kMaxRank] = {};
  Operand found{launch.buffers[launch.pass.slot_of(role, like)]};
  if (!found.present) found.sizes = found.strides = kNone;
  return found;
}

Operand Call::input(Role role, int like, Dimensions order, int dense) {
  const Operand given = result(role, like);
  bool is_usable = true;
  Index stride = 1;
  for (const int dim : std::span(order.begin(), given.present ? dense : 0)) {
    is_usable &= given.sizes[dim] == 1 || given.strides[dim] == stride;
    stride *= given.sizes[dim];
  }
  if (is_usable) return given;
  const int slot = launch.pass.slot_of(role, like);
  for (const Copy& copy : copies_) {
    if (copy.slot == slot && std::ranges::equal(copy.order, order)) return {copy.buffer};
  }
  copies_.push_back({slot, order, launch.host.rearranged(slot, order)});
  return {copies_.back().buffer};
}

Operand Call::temporary(const char* name, DType dtype, Extents sizes, Dimensions order,
                        bool is_zeroed) {
  auto found = std::ranges::find(temporaries_, name, &Temporary::name);
  if (found == temporaries_.end()) {
    Temporary made{name, sizes, sizes, nullptr};
    Index numel = 1;
    for (const int dim : order) made.strides[dim] = std::exchange(numel, numel * made.sizes[dim]);
    made.data = launch.host.scratch(numel * size_of(dtype));
    if (is_zeroed) fill_zero(made.data, numel * size_of(dtype), launch);
    found = temporaries_.insert(found, std::move(made));
  }
  return {{.present = true,
           .data = found->data,
           .dtype = dtype,
           .rank = static_cast<int>(sizes.size()),
           .sizes = found->sizes.data(),
           .strides = found->strides.data()}};
}

Parted Call::parted(const Operand& result, Index parts) {
  if (parts == 1 || !result.present) return {result.data, nullptr, 0};
  auto* memory = static_cast<float*>(launch.host.scratch(parts * result.numel() * sizeof(float)));
  unfinished_.push_back({memory, parts, result});
  return {result.data, memory, result.numel()};
}

std::vector<derived::SummedResult> Call::describe(std::span<const Scattered> results) const {
  // A loop whose length comes from the data is not in `adds`. Most such loops reach every element.
  Index largest = 0;
  for (const Buffer& buffer : launch.buffers) largest = std::max(largest, buffer.numel());
  std::vector<derived::SummedResult> described;
  for (const auto& [result, adds, by_data] : results) {
    // So many terms lose under one part in 100,000 in float32. Rows that the data picks are looked
    // at by sampling, however long their sums are.
    constexpr Index kShortSum = 320;
    const bool is_long =
        adds / std::max<Index>(result.numel(), 1) > kShortSum && !(by_data && result.rank > 1);
    described.push_back({&result, std::max(adds, by_data ? largest : 0), is_long, by_data});
  }
  return described;
}

int Call::position_of(const Operand& result) const {
  const auto is_it = [&](const Scattered& sum) { return sum.result.data == result.data; };
  return static_cast<int>(std::ranges::find_if(scattered, is_it) - scattered.begin());
}

bool plans_enabled() {
  const char* setting = std::getenv("OPSMITH_PLANNED");
  return !setting || std::string_view(setting) != "0";
}

bool fit(std::initializer_list<double> magnitudes) {
  return std::ranges::all_of(magnitudes, [](double magnitude) { return magnitude <= 1.6e9; });
}

int count_of(Extents extents) {
  double count = 1;
  for (const Index extent : extents) count *= std::max<Index>(extent, 0);
  return fit({count}) ? static_cast<int>(count) : 0;
}

}  // namespace opsmith::detail::planned
