// Walks a sweep on the CPU, in tiles that fit the first-level cache.
//
// Strides, broadcasting, conversion and sums are all handled here, once. An op's own loop sees
// only dense arrays of its compute type, so it vectorises and is compiled in few variants.
#pragma once

#include "opsmith/pointwise/sweep.h"

namespace opsmith::detail::pointwise {

// Runs an op on `count` elements, given one dense array for each slot.
using TileLoop = void (*)(void* const* arrays, Index count, std::uint64_t present,
                          const void* params);

void run_tiles(const Sweep& sweep, TileLoop loop, const void* params);

}  // namespace opsmith::detail::pointwise
