// A threaded loop.
#pragma once

#include "opsmith/core/threads.h"
#include "opsmith/core/vectorise.h"

namespace opsmith {

// Calls body(i) for each i below `count`, on torch's threads and with the CPU's best instruction
// set. No thread takes fewer than `grain` of them.
template <class Body>
void parallel_for(Index count, Index grain, const Body& body) {
  detail::parallel_ranges(count, grain, [&](Index begin, Index end) {
    detail::vectorised([=] {
      for (Index i = begin; i < end; ++i) body(i);
    });
  });
}

template <class Body>
void parallel_for(Index count, const Body& body) {
  parallel_for(count, 1, body);
}

}  // namespace opsmith
