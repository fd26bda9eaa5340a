// Opsmith format 1
#include "arguments.h"

namespace OP_NAMESPACE {

// S4D as a recurrence: 32 complex modes, each standing for a conjugate pair, with B = 1 and a
// zero-order hold.
OP_FN void forward(auto& op) {
  auto dt = exp(op.log_dt);
  // p = exp(dt * a)
  auto radius = exp(dt * op.a_re);
  auto p_re = radius * cos(dt * op.a_im);
  auto p_im = radius * sin(dt * op.a_im);
  // b = (p - 1) / a
  auto norm = square(op.a_re) + square(op.a_im);
  auto b_re = ((p_re - 1) * op.a_re + p_im * op.a_im) / norm;
  auto b_im = (p_im * op.a_re - (p_re - 1) * op.a_im) / norm;

  auto re = p_re * op.re - p_im * op.im + b_re * op.u;
  op.im = p_re * op.im + p_im * op.re + b_im * op.u;
  op.re = re;
  op.out = 2 * op.sum(op.c_re * op.re - op.c_im * op.im) + op.skip * op.u;
}

}  // namespace OP_NAMESPACE
