// Opsmith format 1
#include "arguments.h"

namespace OP_NAMESPACE {

// Generalised advantage estimation, from the last step to the first. done ends an episode.
OP_FN void forward(auto& op) {
  if (op.done) {
    op.next_value = 0;
    op.running = 0;
  }
  auto delta = op.reward + op.gamma * op.next_value - op.value;
  op.running = delta + op.gamma * op.lam * op.running;
  op.next_value = op.value;
  op.advantage = op.running;
  op.target = op.running + op.value;
}

}  // namespace OP_NAMESPACE
