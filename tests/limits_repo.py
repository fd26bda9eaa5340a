"""A repo whose ops stand at every limit of a signature at once."""

COUNT = 16
NAMES = [f"x{i}" for i in range(COUNT)]
OUTPUTS = [f"y{i}" for i in range(COUNT)]
LONGEST = "n" * 40
SCALARS = [f"float {LONGEST}=2.0", *(f"int[16] list{i}=1" for i in range(31))]
SIGNATURE = "({}) -> ({})".format(
    ", ".join([*(f"Tensor {name}" for name in NAMES), *SCALARS]),
    ", ".join(f"Tensor {name}" for name in OUTPUTS),
)
SHAPE = "[A, B, C, D, E, F, G, H]"
HEAD = '#include "arguments.h"\n#include "opsmith/{}"\nnamespace OP_NAMESPACE {{\n{}\n}}\n'


def expected(*x):
    """The maths are few, since sixteen derivatives of each step take long to compile."""
    return [2 * x[0] * x[15], *(value.clone() for value in x[1:])]


def terms(at, assign):
    values = [f"op.{name}{at}" for name in NAMES]
    values[0] += f" * {values[15]} * (op.{LONGEST} * op.list30[15])"
    return "".join(f"op.y{i}{assign} {value};\n" for i, value in enumerate(values))


def files():
    common = {"signature": SIGNATURE, "dtypes": "float64"}
    vectors = dict.fromkeys(NAMES + OUTPUTS, "[N]")
    hidden = {f"kept{i}": f"{SHAPE} hidden" for i in range(COUNT)}
    answers = {"op_name": "broad", "package_name": "limits_ops", **common}
    answers["more_ops"] = {
        "gathered": {**common, "pattern": "gather", "tensors": vectors},
        "by_hand": {
            **common,
            "pattern": "custom",
            "tensors": dict.fromkeys(NAMES + OUTPUTS, SHAPE) | hidden,
        },
    }
    grads = [f"op.grad_y{i}.data[0]" for i in range(COUNT)]
    grads[15] += f" + 2 * {grads[0]} * op.x0.data[0]"
    grads[0] += " * 2 * op.x15.data[0]"
    gradients = "".join(
        f"if (op.grad_x{i}) op.grad_x{i}.data[0] = {grad};\n" for i, grad in enumerate(grads)
    )
    shared = (
        f"OP_FN void compute(const Forward<double>& op) {{ {terms('.data[0]', '.data[0] =')} }}\n"
        f"OP_FN void compute(const Backward<double>& op) {{ {gradients} }}"
    )
    passes = "".join(
        f"void {name.lower()}(const {name}<double>& op) {{ CALL; }}\n"
        for name in ("Forward", "Backward")
    )
    kernel = "template <class Op> __global__ void kernel(const Op op) { compute(op); }\n"
    launch = "launch(kernel<std::decay_t<decltype(op)>>, Blocks{1, 1}, op)"
    return answers, {
        "ops/broad/kernel.h": HEAD.format(
            "base.h", f"OP_FN void forward(auto& op) {{ {terms('', ' =')} }}"
        ),
        "ops/gathered/kernel.h": HEAD.format(
            "base.h", f"OP_FN void forward(auto& op, Index n) {{ {terms('(n)', ' +=')} }}"
        ),
        "ops/by_hand/cpu.cpp": HEAD.format(
            "custom/cpu.h", shared + passes.replace("CALL", "compute(op)")
        ),
        "ops/by_hand/cuda.cu": HEAD.format(
            "custom/cuda.cuh", shared + kernel + passes.replace("CALL", launch)
        ),
    }
