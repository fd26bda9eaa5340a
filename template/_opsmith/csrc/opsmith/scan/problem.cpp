#include "opsmith/scan/problem.h"

#include <bit>

namespace opsmith::detail::scan {
namespace {

// With fewer rows, most of a group's lanes would idle.
constexpr Index kFewestInGroup = 8;
constexpr Index kLongestPeriod = 256;  // a float sums so many steps well
// Parts may take this share of the size of all states, or else this many numbers.
constexpr Index kPartsShare = 8, kFewParts = 1 << 19;

}  // namespace

Problem::Problem(const Launch& launch, const Declaration& op, const Scheme& scheme, bool reverse)
    : launch(launch), scheme(scheme), reverse(reverse), tracks_(slots() + Extra::count) {
  for (const Buffer& buffer : launch.buffers) {
    if (buffer.sizes[0] != 1) length = buffer.sizes[0];
    for (int i = 0; i < 3; ++i) rows.sizes[i] = std::max(rows.sizes[i], buffer.sizes[i + 1]);
  }
  rows.width = rows.sizes[0];

  const DType real = compute_dtype(launch.dtype);
  Track& checkpoints = tracks_[slots() + Extra::checkpoints];
  checkpoints = {.components = scheme.state_size << (launch.pass.order == 2),
                 .dtype = real,
                 .pace = Pace::chunk};
  for (int slot = 0; slot < slots(); ++slot) {
    const Buffer& buffer = launch.buffers[slot];
    const int like = launch.pass.tensors[slot].like;
    const bool is_written = slot >= launch.reads;
    if (!is_written && buffer.present) present_ |= std::uint64_t{1} << slot;
    if (!buffer.present || buffer.numel() == 0) continue;
    if (like == op.inputs + op.outputs - 1) {
      // The first chunk starts from the initial states, so it has no entry.
      point_at(checkpoints, buffer);
      checkpoints.entry_stride = checkpoints.component_stride * scheme.state_size;
      checkpoints.data -= checkpoints.entry_stride * size_of(real);
      checkpoints.begin = 1, checkpoints.end = cdiv(length, scheme.interval);
      continue;
    }
    const TensorSpec& spec = op.tensors[like];
    const bool varies = !spec.per_row && (length == 1 || buffer.strides[0] != 0);
    Track& track = tracks_[slot];
    track = {.end = varies ? length : INT64_MAX,
             .components = std::max(spec.components, 1),
             .pace = varies                         ? Pace::step
                     : is_written && spec.state < 0 ? Pace::period
                                                    : Pace::once,
             .is_read = !is_written,
             .is_written = is_written};
    point_at(track, buffer);
  }
}

void Problem::point_at(Track& track, const Buffer& buffer) const {
  track.data = static_cast<char*>(buffer.data);
  track.dtype = buffer.dtype;
  track.entry_stride = track.pace == Pace::once ? 0 : buffer.strides[0];
  std::copy_n(buffer.strides + 1, 3, track.row_strides);
  track.component_stride = buffer.strides[4];
  if (track.pace == Pace::step && reverse) {
    track.data += (length - 1) * track.entry_stride * size_of(track.dtype);
    track.entry_stride = -track.entry_stride;
  }
}

bool Problem::could_share(const Track& track) const {
  return track.data && track.row_strides[0] == 0 && rows.sizes[0] >= kFewestInGroup &&
         (track.pace == Pace::step || (track.pace == Pace::once && !track.is_written));
}

bool Problem::has_use_for_groups() const {
  return std::any_of(tracks_.begin(), tracks_.end(), [&](const Track& track) {
    return track.pace == Pace::step && could_share(track);
  });
}

bool Problem::lies_along_steps() const {
  int votes = 0;
  for (const Track& track : tracks_) {
    const Index across = track.row_strides[0];
    if (track.pace == Pace::step && track.entry_stride != 0 && across != 0)
      votes += std::abs(track.entry_stride) < across ? 1 : -1;
  }
  return votes > 0;
}

void Problem::form_groups(int size) {
  group_ = size;
  rows.width = cdiv(rows.sizes[0], size) * size;
  for (Track& track : tracks_) track.is_shared = size > 1 && could_share(track);

  window = std::max<Index>(length, 1), period = kLongestPeriod;
  Index numbers = 0;  // of one step's parts
  for (int slot = launch.reads; slot < slots(); ++slot) {
    const std::vector<Index> sizes = parts_of(slot);
    if (!sizes.empty() && tracks_[slot].pace == Pace::step)
      numbers += sizes[1] * sizes[2] * sizes[3] * sizes[4];
  }
  const Index room = length * rows.lanes() * scheme.state_size / kPartsShare;
  if (numbers * length <= std::max(room, kFewParts)) return;
  const Index steps = std::max<Index>(room / numbers, scheme.interval);
  period = std::min<Index>(std::bit_floor(std::uint64_t(steps)), kLongestPeriod);
  window = steps / period * period;
}

// The sizes of a result's parts. None if the kernel writes the result itself.
std::vector<Index> Problem::parts_of(int slot) const {
  const Track& track = tracks_[slot];
  const Index periods = std::max<Index>(cdiv(length, period), 1);
  std::vector<Index> sizes{track.pace == Pace::step     ? length
                           : track.pace == Pace::period ? periods
                                                        : 1,
                           track.is_shared ? rows.width / group_ : rows.sizes[0], rows.sizes[1],
                           rows.sizes[2], track.components};
  if (!track.data || std::equal(sizes.begin(), sizes.end(), launch.buffers[slot].sizes)) return {};
  if (track.pace == Pace::step) sizes[0] = std::min(window, length);
  return sizes;
}

void Problem::for_windows(const std::function<void(Index, Index)>& sweep) {
  std::vector<std::pair<int, Buffer>> of_steps, others;
  for (int slot = launch.reads; slot < slots(); ++slot) {
    const std::vector<Index> sizes = parts_of(slot);
    Track& track = tracks_[slot];
    if (sizes.empty()) continue;
    const bool is_along_steps = track.pace == Pace::step && lies_along_steps();
    const auto order = is_along_steps ? std::vector{4, 0, 1, 2, 3} : std::vector{4, 1, 2, 3, 0};
    const Buffer parts = launch.host.temporary(sizes, order, compute_dtype(track.dtype));
    (track.pace == Pace::step ? of_steps : others).emplace_back(slot, parts);
    if (track.pace != Pace::step) point_at(track, parts);
  }
  if (window < length) {
    Track& carried = tracks_[slots() + Extra::carried];
    carried = scratch_track(1, scheme.state_size << (launch.pass.order == 2));
    carried.entry_stride = 0, carried.end = INT64_MAX;
    carried.is_written = carried.is_of_segment = true;
  }

  for (Index first = std::max<Index>(length - 1, 0) / window * window; first >= 0;
       first -= window) {
    const Index end = std::min(first + window, length), start = reverse ? length - end : first;
    const auto moved = [](Buffer buffer, Index steps) {
      buffer.data =
          static_cast<char*>(buffer.data) + steps * buffer.strides[0] * size_of(buffer.dtype);
      return buffer;
    };
    for (const auto& [slot, parts] : of_steps) point_at(tracks_[slot], moved(parts, -start));
    sweep(first, end);
    for (auto [slot, parts] : of_steps) {
      Buffer result = moved(launch.buffers[slot], start);
      std::vector<Index> sizes(result.sizes, result.sizes + 5), own(parts.sizes, parts.sizes + 5);
      sizes[0] = own[0] = end - first;
      result.sizes = sizes.data(), parts.sizes = own.data();
      launch.host.sum_into(result, parts);
    }
  }
  for (const auto& [slot, parts] : others) launch.host.sum_into(launch.buffers[slot], parts);
}

void Problem::save_checkpoints() {
  Track& track = tracks_[slots() + Extra::checkpoints];
  const Index chunks = cdiv(length, scheme.interval);
  if (chunks <= 1) return;
  track = scratch_track(chunks - 1, track.components);
  track.data -= track.entry_stride * size_of(track.dtype);
  track.begin = 1, track.end = chunks;
  track.pace = Pace::chunk;
}

Track Problem::scratch_track(Index entries, int floats) const {
  const auto [first, second, third] = rows.sizes;
  const DType dtype = compute_dtype(launch.dtype);
  const Index count = first * second * third;
  return {
      .data = static_cast<char*>(launch.host.scratch(entries * floats * count * size_of(dtype))),
      .entry_stride = floats * count,
      .row_strides = {1, first, first * second},
      .component_stride = count,
      .end = entries,
      .components = floats,
      .dtype = dtype,
      .is_read = true};
}

std::vector<Track> Problem::tracks_of(Sweep sweep) const {
  std::vector<Track> tracks = tracks_;
  const PassSpec& pass = launch.pass;
  const bool has_results = sweep == Sweep::advance || sweep == Sweep::reverse;
  for (int slot = 0; slot < slots(); ++slot) {
    const Role role = pass.tensors[slot].role;
    const bool is_seed = role == Role::seed || role == Role::seed_dot;
    if (slot >= launch.reads ? !has_results : is_seed && sweep == Sweep::checkpoint)
      tracks[slot] = {};
  }
  Track& checkpoints = tracks[slots() + Extra::checkpoints];
  checkpoints.is_written = sweep == Sweep::advance || sweep == Sweep::checkpoint;
  checkpoints.is_read = !checkpoints.is_written;
  const int floats =
      sweep == Sweep::summarise ? summary_floats(scheme.states) : 1 << (pass.order - pass.reverse);
  Track& carried = tracks[slots() + Extra::carried];
  carried.components = scheme.state_size * floats, carried.dtype = checkpoints.dtype;
  if (sweep == Sweep::reverse) {
    tracks[slots() + Extra::history] = {
        .components = checkpoints.components, .dtype = checkpoints.dtype, .pace = Pace::step};
  }
  if (!pass.reverse && (!checkpoints.data || sweep == Sweep::summarise)) checkpoints = {};
  return tracks;
}

}  // namespace opsmith::detail::scan
