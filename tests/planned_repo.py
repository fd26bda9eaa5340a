"""A repo whose ops choose, by `mode`, between ways to write a kernel. Each mode is a variant."""

# x[N, T], w[K] and index[T], with the ints `stride` and `pad`. The coordinates are n and t.
LINES = {
    "a strided window": """
        for (Index k = 0; k < op.K; ++k)
          op.out += op.w(k) * op.x.padded(n, t * op.stride + k - op.pad);""",
    "a dilated window, backwards": """
        for (int k = op.K - 1; k >= 0; k--)
          op.out -= op.w(k) * op.x.padded(n, t - k * op.stride);""",
    "a clipped window, with a root": """
        for (Index i = max(0, t - op.pad); i < min(op.T, t + op.pad + 1); ++i)
          op.out += sqrt(square(op.x(n, i) - op.x(n, t)) + 1) / op.w(0);""",
    "a transposed window": """
        for (Index k = 0; k < op.K; ++k) {
          const Index i = t + op.pad - k;
          if (i % op.stride != 0) continue;
          op.out += op.x.padded(n, i / op.stride) * op.w(k);
        }""",
    "division rounds to zero": """
        op.out += op.x.padded(n, (t - 5) / op.stride + 1) * ((t - 7) % 3) * op.w(t % op.K);""",
    "reflected and clamped": """
        op.out += op.x(n, min(abs(t - 2), op.T - 1)) * op.x(n, clamp(t + op.pad, 0, op.T - 1));""",
    "a choice in the index": """
        const auto half = op.T / 2;
        op.out += (t < half ? -1 : 2) * op.x.padded(n, t < half ? t + half : t - half);""",
    "a triangle": "for (Index i = 0; i <= t; ++i) op.out += op.x(n, t - i) * op.w(i % op.K);",
    "a length from the data": """
        for (Index i = 1; i < op.index(t); i += 2) op.out += op.x(n, i) * (i + 0.5f);""",
    "a count that is carried": """
        float count = 1;
        for (int i = -1; i <= 1; ++i) if (op.x.contains(n, t + i)) count += 1;
        for (int i = -1; i <= 1; ++i) op.out += op.x.padded(n, t + i) / count;""",
    "break and return": """
        for (int i = 0; i < 4; ++i) {
          if (op.x.padded(n, t + i) > 0.5) break;
          op.out += op.x.padded(n, t + i);
        }
        for (int i = 0; i < 1; ++i) if (op.x(n, t) < -0.5) return;
        op.out += op.w(0);""",
    "helpers, arrays and references": """
        const float taps[] = {0.25f, -1, kThird};
        Index i = t;
        const auto copied = [=] { return i; };
        const auto referred = [&]() -> int { return i; };
        step_on(i);
        op.out += op.x.padded(n, copied()) * taps[t % 3];
        op.out += op.x.padded(n, folded(referred(), op.T));""",
    "a hash": """
        const std::uint32_t hash = unsigned(t - 3) * 2654435761u ^ (op.index(t) << 29);
        op.out += op.x(n, (hash >> 3) % unsigned(op.T)) * int(op.index(t) * 3000000000);""",
    "dead gradients": """
        auto x = op.x(n, t);
        op.out += where(x > 0, sqrt(x), op.w(0)) + sqrt(relu(x)) * clamp(x, -0.5, op.w(0));
        op.out += max(x, 0.25) * pow(x, 2) + floor(x) * detach(x);
        op.out += leaky_relu(x) + gelu_tanh(x);""",
    "numbers of each type": """
        const double half = 1 / 2 + 0.5 * t;
        op.out += op.x.padded(n, Index(floor(half))) * (t / 2) * exp(-0.01 * t) +
                  op.x.sample(n, border(op.w(0) * 3 + t)) * !(t & 1) * bool(op.pad);""",
    "two counters": """
        for (Index k = t % op.stride, i = t / op.stride; k < op.K; k += op.stride, --i)
          share(op.w(k), [&](auto w) { op.out += w * w * op.x.padded(n, i); });""",
}
# x[N, C, H, W], w[C] and index[H], scattered from the coordinates n, c, y and x.
PLANES = {
    "a shuffle": """
        op.out.padded(n, c / 4, y * 2 + c % 4 / 2, x * 2 + c % 2) += op.x(n, c, y, x) * op.w(c);""",
    "groups": """
        op.out.padded(n, c % op.stride * 2 + c / op.stride, y, x) += op.x(n, c, y, x) * op.w(c);""",
    "pooling": "op.out(n, c, y / op.stride, x / 2) += op.x(n, c, y, x) * op.w(c);",
    "a transposition and a diagonal": """
        op.out.padded(n, c, x, y) += op.x(n, c, y, x) + op.x.padded(0, c, y, y) * op.w(0);""",
    "rows from the data": "op.out(n, c, op.index(y), x) += square(op.x(n, c, y, x)) * op.w(c);",
    "all pairs": """
        for (Index j = 0; j < op.W; ++j)
          op.out(n, c, y, x) += op.w(c) * sin(op.x(n, c, y, j) - 2 * op.x(n, c, y, x));""",
    "a window, folded": """
        for (Index r = 0; r < 3; ++r)
          for (Index s = 0; s < 3; ++s)
            op.out.padded(n, c, 2 * y + r - op.pad, x + s - 1) +=
                op.x(n, c, y, x) * (r - 2 * s);""",
}
# As LINES, with the sums total[N, T], pair[N, T, 2] and count[N, T], which is nograd.
STAGED = {
    "short sums": """
        for (Index k = 0; k < 2; ++k) op.total += op.w(0) * op.x.padded(n, t + k);
        op.pair(n, t, 0) += op.x(n, t);
        op.count += square(op.x(n, t));""",
    "long sums": """
        for (Index k = 0; k < op.K; ++k) {
          op.total += op.w(k) * op.x.padded(n, t - k);
          op.pair(n, t, k % 2) += op.x.padded(n, t - k);
          op.count += op.w(k);
        }""",
}
FINISH = """OP_FN void finish(auto& op, Index n, Index t) {
  op.out += silu(op.total.padded(n, t + 1)) * (op.pair(n, t, 0) + 2 * op.pair(n, t, 1)) /
            (1 + op.count(n, t)) + op.x(n, t);
}"""
SUMS = {"total": "[N, T]", "pair": "[N, T, 2]", "count": "[N, T] nograd"}
# These need atomic adds, for the output or for a gradient.
ATOMIC = {
    *("division rounds to zero", "reflected and clamped", "a triangle", "a length from the data"),
    *("a hash", "numbers of each type", "two counters", "rows from the data", "long sums"),
}

KERNEL = """#pragma once
#include "arguments.h"
namespace OP_NAMESPACE {{
constexpr double kThird = 1.0 / 3;
template <class T>
OP_FN void step_on(T& i) {{ i += 2; }}
OP_FN Index folded(Index i, Index size) {{
  if (i < size) return i;
  return 2 * size - 1 - i;
}}
OP_FN void forward(auto& op, {coordinates}) {{
{modes}
  if (op.mode < 0) print(op.mode);  // which leaves calls outside the variants unplanned
}}
{finish}
}}
"""
SIGNATURE = "(Tensor x, Tensor w, Tensor index, int mode, int stride, int pad) -> Tensor"
OPS = {
    "lines": ("gather", LINES, "N, T", "K", "T"),
    "staged": ("gather", STAGED, "N, T", "K", "T"),
    "planes": ("scatter", PLANES, "N, C, H, W", "C", "H"),
}


def files():
    found, ops = {}, {}
    for name, (pattern, bodies, shape, weights, rows) in OPS.items():
        ops[name] = {
            "pattern": pattern,
            "signature": SIGNATURE,
            "tensors": {"x": f"[{shape}]", "w": f"[{weights}]", "index": f"int64[{rows}]"}
            | {"out": f"[{shape}]"},
            "specialize": {"mode": list(range(len(bodies)))},
            "dtypes": "float32",
            "sums": SUMS if name == "staged" else None,
        }
        modes = (f"  if (op.mode == {i}) {{{body}\n  }}" for i, body in enumerate(bodies.values()))
        coordinates = "n, t" if pattern == "gather" else "n, c, y, x"
        found[f"ops/{name}/kernel.h"] = KERNEL.format(
            coordinates=", ".join(f"Index {x}" for x in coordinates.split(", ")),
            modes="\n".join(modes),
            finish=FINISH if name == "staged" else "",
        )
    answers = {
        "op_name": "lines",
        "package_name": "planned_ops",
        **ops.pop("lines"),
        "more_ops": ops,
    }
    return answers, found
