"""Expressions in a kernel's C++, each beside the PyTorch that it should equal."""

import torch
import torch.nn.functional as F


def clamp(x, low, high):
    """torch.clamp, with the documented gradient at ties. PyTorch's differs between its releases."""
    value = torch.clamp(x, low, high)
    value = torch.where((x < low) & (low == high), value.detach(), value)
    return torch.where((low <= high) & ((x == low) | (x == high)), x, value)


UNARY = """abs sign square reciprocal sqrt rsqrt exp exp2 expm1 log log2 log10 log1p erf erfc
    sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh floor ceil trunc round frac
    relu sigmoid""".split()
ACTIVATIONS = "logsigmoid silu gelu mish elu leaky_relu".split()
BINARY = "pow atan2 hypot maximum minimum fmod remainder copysign logaddexp".split()


def cbrt(x):
    return x.sign() * x.abs().pow(1 / 3)


def newton(x):
    root = x.abs() + 1
    for _ in range(3):
        root = 0.5 * (root + (x.abs() + 1) / root)
    return root


TABLE = {
    **{f"{name}(x)": lambda x, y, z, f=name: getattr(torch, f)(x) for name in UNARY},
    **{f"{name}(x)": lambda x, y, z, f=name: getattr(F, f)(x) for name in ACTIVATIONS},
    **{f"{name}(x, y)": lambda x, y, z, f=name: getattr(torch, f)(x, y) for name in BINARY},
    "-x + y - z * x / y": lambda x, y, z: -x + y - z * x / y,
    "cbrt(x)": lambda x, y, z: cbrt(x),
    "softplus(x)": lambda x, y, z: F.softplus(x, threshold=40),
    "gelu_tanh(x)": lambda x, y, z: F.gelu(x, approximate="tanh"),
    "clamp(x, y, z)": clamp,
    "clamp(x, -1, 1)": lambda x, y, z: clamp(x, x.new_tensor(-1), x.new_tensor(1)),
    "lerp(x, y, z)": lambda x, y, z: torch.lerp(x, y, z),
    "where(x > y, z, 2)": lambda x, y, z: torch.where(x > y, z, 2),
    "max(x, y) - min(x, z)": lambda x, y, z: torch.maximum(x, y) - torch.minimum(x, z),
    "isnan(x) + 2 * isinf(x) + 4 * isfinite(x)": lambda x, y, z: (
        x.isnan() + 2 * x.isinf() + 4 * x.isfinite()
    ).to(x),
    # Each of these is wrong with textbook dual numbers, or on raw floats.
    "pow(x, 2) * y": lambda x, y, z: x**2 * y,
    "sqrt(relu(x)) * y": lambda x, y, z: x.relu().sqrt() * y,
    "x * y + log(y)": lambda x, y, z: x * y + y.log(),
    "cbrt(x * x * x)": lambda x, y, z: cbrt(x * x * x),
    "floor(y / y)": lambda x, y, z: (y / y).floor(),
    "x > 0.1 ? x * y : 0": lambda x, y, z: torch.where(x > 0.1, x * y, 0),
    "abs(-0.7f) * 0 + (abs(-0.7f) > 0.5) * x": lambda x, y, z: x * 1,
    "x * detach(y)": lambda x, y, z: x * y.detach(),
    "newton(x)": lambda x, y, z: newton(x),
    "evaluate<RoundThrough>(x)": lambda x, y, z: x.round().detach() + (x - x.detach()).nan_to_num(),
    "evaluate<Gap>(x, y)": lambda x, y, z: (x - y).square(),
}

HELPERS = """
template <class Real>
OP_FN Real newton(const Real& x) {
  Real root = abs(x) + 1;
  for (int step = 0; step < 3; ++step) root = 0.5 * (root + (abs(x) + 1) / root);
  return root;
}

struct RoundThrough {
  static OP_FN auto value(auto x) { return rint(x.raw); }
  static OP_FN auto derivative(auto, auto) { return 1; }
};

struct Gap {
  static OP_FN auto value(auto a, auto b) { return (a - b) * (a - b); }
  static OP_FN auto derivative(auto a, auto b, auto) { return partials(2 * (a - b), 2 * (b - a)); }
};
"""

# Reverse mode uses the same rules, so a gather repeats only those that its trees could get wrong.
GATHERED = [
    *("abs(x)", "relu(x)", "sin(x)", "sigmoid(x)", "softplus(x)", "logsigmoid(x)", "pow(x, y)"),
    *("logaddexp(x, y)", "lerp(x, y, z)", "clamp(x, y, z)", "max(x, y) - min(x, z)"),
    *("where(x > y, z, 2)", "pow(x, 2) * y", "sqrt(relu(x)) * y", "x * y + log(y)"),
    *("cbrt(x * x * x)", "floor(y / y)", "x * detach(y)", "evaluate<Gap>(x, y)"),
    "abs(-0.7f) * 0 + (abs(-0.7f) > 0.5) * x",
]
EXPRESSIONS = [("pointwise", text) for text in TABLE] + [("gather", text) for text in GATHERED]
PER_OP = 14


def place(expression):
    """The op that computes a pattern's expression, and the position of its output."""
    pattern, text = expression
    group, position = divmod([t for p, t in EXPRESSIONS if p == pattern].index(text), PER_OP)
    return f"{pattern}{group}", position


def files():
    """The answers and user files of a repo that computes every expression."""
    groups = {}
    for expression in EXPRESSIONS:
        groups.setdefault((place(expression)[0], expression[0]), []).append(expression[1])
    ops, sources = {}, {}
    for (name, pattern), texts in groups.items():
        outputs = [f"out{i}" for i in range(len(texts))]
        ops[name] = {
            "pattern": pattern,
            "signature": f"(Tensor x, Tensor y, Tensor z) -> (Tensor {', Tensor '.join(outputs)})",
            "dtypes": ["float32", "float64"],
        }
        parameter, at, assign = "", "", "="
        if pattern == "gather":
            ops[name]["tensors"] = dict.fromkeys(["x", "y", "z", *outputs], "real[N]")
            parameter, at, assign = ", Index i", "(i)", "+="
        body = "".join(f"op.out{i} {assign} {text};\n" for i, text in enumerate(texts))
        sources[f"ops/{name}/kernel.h"] = (
            f'#include "arguments.h"\nnamespace OP_NAMESPACE {{{HELPERS}\n'
            f"OP_FN void forward(auto& op{parameter}) {{\n"
            f"const auto x = op.x{at}, y = op.y{at}, z = op.z{at};\n{body}}}\n}}\n"
        )
    first = ops.pop("pointwise0")
    return {"op_name": "pointwise0", "package_name": "maths_ops", **first, "more_ops": ops}, sources
