"""The generated suite fails on each realistic mistake in a kernel, and gives no false cause."""

import re
import shutil
import sys
from typing import NamedTuple

import pytest

from rendering import build, run

# Every cause that a failure can give. One that a bug's `says` does not hold is a false one.
CAUSES = [
    "only float64", "fails, but", "only the fast path", "only at these scalar",
    "only at these sizes", "only when",
    "never written", "wrong places", "swallows a NaN", "the result varies",
]  # fmt: skip


class Bug(NamedTuple):
    file: str
    old: str
    new: str
    says: str
    tests: str = ""  # a -k expression, where all tests would fail sooner in another way


def pool(old, new, says, file="kernel.h", tests=""):
    return Bug(f"pool/{file}", old, new, says, tests)


def wave(old, new, says, tests=""):
    return Bug("wave/kernel.h", old, new, says, tests)


def norm(old, new, says):
    return Bug("norm/kernel.h", old, new, says)


def echo(old, new, says):
    return Bug("echo/kernel.h", old, new, says)


def scaled(old, new, says):
    return Bug("scaled/cpu.cpp", old, new, says)


SINE = "sin(Acc<T>(op.x.data[at(op, n, c, h, w, op.W)]))"
STORE = "op.out.data[i] = sum"
CPU_BUGS = {
    "NCHW arithmetic in an NHWC kernel": pool(
        "((n * op.H + h) * width + w) * op.C + c", "((n * op.C + c) * op.H + h) * width + w",
        "out is wrong in",
    ),
    "result stored as NCHW": pool(
        STORE, "op.out.data[((n * op.C + c) * op.H + h) * op.Q + q] = sum", "wrong places"
    ),
    "H and W swapped": pool("w < op.W)", "w < op.H)", "only when sizes differ"),
    "padding and stride swapped": pool(
        "q * op.stride - op.padding", "q * op.padding - op.stride", "only at these scalar arguments"
    ),
    "unwritten tail": pool(
        "(op.out.numel(),", "(op.out.numel() / 8 * 8,", "elements are never written", "cpu.cpp"
    ),
    "zeros left unwritten": pool(
        STORE, "if (sum != 0) op.out.data[i] = sum", "elements are never written"
    ),
    "sum into new memory": pool(
        STORE, "op.out.data[i] = Acc<T>(op.out.data[i]) + sum", "from memory that was never written"
    ),
    "sum in half precision": pool(
        "Acc<T> total = 0", "T total = 0", "bfloat16 fails, but the same call passes in float64"
    ),
    "2% too large in 16 bits": pool(
        STORE, STORE + " * (sizeof(T) == 2 ? 1.02 : 1)", r"factor of 1\.02.*bfloat16 fails, but"
    ),
    "float-only maths call": pool("sum += sin(", "sum += sinf(", "only float64 fails"),
    "0.1% too large": pool(STORE, STORE + " * 1.001", r"out is wrong .* factor of 1\.001"),
    "rounded to three decimals": pool(
        STORE, "op.out.data[i] = rint(sum * 1000) / 1000", "out is wrong in", tests="float32"
    ),
    "short series for the sine": pool(
        "sum += sin(", "sum += [](auto x) { return x * x < 1 ? x - x * x * x / 6 : sin(x); }(",
        "out is wrong in",
    ),
    "read past the end": pool(
        STORE, STORE + " + 0 * Acc<T>(op.x.data[op.x.numel()])",
        "all of them are NaN.*only when x is .*inside other memory", tests="offset_channels_last",
    ),
    "overwritten input": pool(
        "op.grad_x.data[i] = cos", "const_cast<T*>(op.x.data)[i] = op.grad_x.data[i] = cos",
        "overwrote its input x",
    ),
    "second output's gradient ignored": pool(
        " + Acc<T>(op.grad_total.data[n * op.C + c])", "", "grad_x is wrong in"
    ),
    "NaN swallowed": pool(SINE, f"fmax({SINE}, Acc<T>(-2))", "swallows a NaN"),
    "NaN where no memory is at fault": pool(
        STORE, STORE + " + 0 * sqrt(sum)", "all of them are NaN"
    ),
    "16-bit index": pool(STORE, "op.out.data[i] = i < 65536 ? sum : -sum", "only at these sizes"),
    "gradient read as dense": scaled("op.grad_out(n)", "op.grad_out.data[n]", "only when grad_out"),
    "input read as dense": scaled("op.x(n)", "op.x.data[n]", "only when x is sliced"),
    "gradient off by a factor": scaled(
        "op.grad_out(n)", "2 * op.grad_out(n)", "grad_x .* factor of 2.*only the fast path"
    ),
    "fast path that disagrees": scaled(
        "n < op.N; ++n) op.out", "n < op.N - 1; ++n) op.out", "only the fast path is wrong"
    ),
    "gradient detached": wave("op.rate", "detach(op.rate)", "grad_rate is wrong in"),
    "argument ignored": wave(" + op.shift", "", "only at these scalar arguments.*shift=0.0"),
    "constant with too few digits": wave("op.rate", "op.rate * 3.14 / kPi", "is wrong in"),
    "wrong only for rare values": wave("op.x *", "clamp(op.x, -3.4, 3.4) *", "out is wrong in"),
    "mean with no gradient": norm("sin(op.x)", "detach(sin(op.x))", "grad_x is wrong"),
    "row taken for shorter than it is": norm(
        "sin(op.x)", "op.position < 1024 ? sin(op.x) : 0", "only at these sizes"
    ),
    "softmax that large scores spoil": norm(
        "op.softmax(op.x)", "exp(op.x - op.logsumexp(op.x))", "out is wrong in"
    ),
    "state with no gradient": echo("* op.h", "* detach(op.h)", "grad_x is wrong"),
    "output of the state before": echo(
        "op.h = sigmoid(op.gate) * op.h + op.x;\n  op.out = sin(op.h);",
        "op.out = sin(op.h);\n  op.h = sigmoid(op.gate) * op.h + op.x;", "out is wrong in",
    ),
    "state lost in a long scan": echo(
        "* op.h", "* where(op.position == 64, 0, op.h)", "only at these sizes"
    ),
    "x and y swapped": Bug(
        "warp/kernel.h", "x + op.flow(n, 0,", "x + op.flow(n, 1,", "out is wrong"
    ),
    "slope lost between the kinks": Bug(
        "warp/kernel.h", "x + op.flow(n, 0, y, x)",
        "x + 0.9 * op.flow(n, 0, y, x) + 0.1 * detach(op.flow(n, 0, y, x))", "grad_flow is wrong",
    ),
    "curvature that grid_sample cannot show": Bug(
        "warp/kernel.h", "op.flow(n, 1, y, x)",
        "op.flow(n, 1, y, x) + square(op.flow(n, 1, y, x) - detach(op.flow(n, 1, y, x))) / 10",
        "gradient_penalty is wrong", tests="torch_func",
    ),
    "gradient that NumPy cannot show": Bug(
        "decay/kernel.h", "exp(-op.x)", "exp(-0.999 * op.x - 0.001 * detach(op.x))",
        "grad_x, along one direction, is wrong",
    ),
}  # fmt: skip

GPU_BUGS = {
    "one block only": pool(
        "unsigned(cdiv(op.out.numel(), kThreads))", "1",
        "out is wrong", "cuda.cu",
    ),
    "default stream": pool(
        ", 0, stream()>>>", ">>>", "only .*CUDA graph.*default stream", "cuda.cu"
    ),
    "missing barrier": pool("  __syncthreads();\n", "", "total is wrong in", "cuda.cu"),
}  # fmt: skip


@pytest.fixture(scope="module")
def workshop(built, tmp_path_factory):
    """A copy of the victims to break. It is rebuilt in place, so each bug compiles one op."""
    root = tmp_path_factory.mktemp("planted")

    def get(device):
        if not (root / device).exists():
            shutil.copytree(built("victims"), root / device, ignore=shutil.ignore_patterns("build"))
        return root / device

    return get


def output_with(workshop, bug, device):
    """What the op's tests print with the bug in place. They must fail."""
    repo = workshop(device)
    path = repo / "ops" / bug.file
    correct = path.read_text()
    assert correct.count(bug.old) == 1
    chosen = "not cpu" if device == "cuda" else "cpu"
    options = ["-qx", "-m", "not tracing", "-k", f"{chosen} and {bug.tests or chosen}"]
    tests = [sys.executable, "-m", "pytest", *options, f"tests/test_{path.parent.name}.py"]
    # The bug stays until the tests end, since an import rebuilds what has changed.
    path.write_text(correct.replace(bug.old, bug.new))
    try:
        build(repo, OPSMITH_CUDA=str(int(device == "cuda")))
        with pytest.raises(AssertionError) as failure:
            run(*tests, cwd=repo, PYTHONPATH="src")
    finally:
        path.write_text(correct)
    return str(failure.value)


def first_lines(output):
    """Those of the failure, before the line that gives the call."""
    lines = output.partition("= FAILURES =")[2].splitlines()[2:6]
    return re.split(r"\nin \w+\(", "\n".join(lines))[0]


@pytest.mark.parametrize("name", CPU_BUGS)
def test_on_the_cpu(workshop, name):
    bug = CPU_BUGS[name]
    output = output_with(workshop, bug, "cpu")
    report = first_lines(output)
    assert re.search(bug.says, report, re.DOTALL), output
    for cause in CAUSES:
        assert cause in bug.says or cause not in report, output


@pytest.mark.parametrize("name", GPU_BUGS)
def test_on_the_gpu(cuda, workshop, name):
    output = output_with(workshop, GPU_BUGS[name], cuda)
    assert re.search(GPU_BUGS[name].says, first_lines(output), re.DOTALL), output


def test_a_crash_names_the_case(workshop):
    wild = "op.out.data[op.H == 33 ? Index{1} << 45 : i] = sum"
    output = output_with(workshop, pool(STORE, wild, ""), "cpu")
    report = output.partition("The process crashed.")[2]
    assert "test_values_and_gradients[cpu-bfloat16]" in report, output
    assert re.search(r"case: .*H=33.*\ncall: pool\(x=bfloat16\[\d+, \d+, 33, \d+\]", report), output
