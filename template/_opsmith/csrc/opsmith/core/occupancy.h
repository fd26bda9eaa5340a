// The numbers by which every pattern sizes its GPU launches.
#pragma once

#include "opsmith/base.h"

namespace opsmith::detail {

constexpr Index kWarp = 32;
constexpr Index kBlockThreads = 256;
constexpr Index kThreadsToFill = 1 << 18;  // about what a large GPU holds at once

}  // namespace opsmith::detail
