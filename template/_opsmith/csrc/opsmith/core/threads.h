// Loops on torch's own thread pool, so torch.set_num_threads() applies.
#pragma once

#include <torch/csrc/stable/c/shim.h>

#include <atomic>
#include <exception>
#include <stdexcept>

#include "opsmith/base.h"

namespace opsmith::detail {

// Calls body(begin, end) on parts of [0, count), with at least `grain` items in each.
template <class Body>
void parallel_ranges(Index count, Index grain, const Body& body) {
  // The C interface would swallow an exception's message.
  struct Job {
    const Body& body;
    std::atomic<bool> failed{false};
    std::exception_ptr error{};
  } job{body};
  const auto run = [](Index begin, Index end, void* context) {
    Job& job = *static_cast<Job*>(context);
    try {
      job.body(begin, end);
    } catch (...) {
      if (!job.failed.exchange(true)) job.error = std::current_exception();
    }
  };
  if (torch_parallel_for(0, count, grain, run, &job) != AOTI_TORCH_SUCCESS) {
    throw std::runtime_error("torch could not start its threads");
  }
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace opsmith::detail
