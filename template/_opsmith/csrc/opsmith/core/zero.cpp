// Compiled once for each library.
#include <cstring>

#include "opsmith/core/launch.h"

#if defined(USE_CUDA)
#include "opsmith/core/check.h"
#else
#include "opsmith/core/threads.h"
#endif

namespace opsmith::detail {

void fill_zero(void* data, Index bytes, [[maybe_unused]] const Launch& launch) {
#if defined(USE_CUDA)
  cudaMemsetAsync(data, 0, bytes, static_cast<cudaStream_t>(launch.stream));
  check_launch(launch.host);
#else
  parallel_ranges(bytes, 1 << 18, [data](Index begin, Index end) {
    std::memset(static_cast<char*>(data) + begin, 0, end - begin);
  });
#endif
}

}  // namespace opsmith::detail
