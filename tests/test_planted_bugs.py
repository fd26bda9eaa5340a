"""The generated suite fails on each realistic mistake in a user's file, and says why."""

import re
import shutil
import sys
from typing import NamedTuple

import pytest

from rendering import build, run


class Bug(NamedTuple):
    repo: str
    file: str
    old: str
    new: str
    says: str


def pool(old, new, says, file="kernel.h"):
    return Bug("victims", f"pool/{file}", old, new, says)


SINE = "sin(Acc<T>(op.x.data[at(op, n, c, h, w, op.W)]))"
CPU_BUGS = {
    "gradient read as dense": Bug(
        "add_one", "add_one/kernel.h", "op.grad_out(n, c, h, w)", "op.grad_out.data[i]",
        "only when grad_out is .*: the kernel ignores strides",
    ),
    "input read as dense": Bug(
        "add_one", "add_one/kernel.h", "op.input(n, c, h, w)", "op.input.data[i]",
        "only when input is .*: the kernel ignores strides",
    ),
    "NCHW arithmetic in an NHWC kernel": pool(
        "((n * op.H + h) * width + w) * op.C + c", "((n * op.C + c) * op.H + h) * width + w",
        "out is wrong in",
    ),
    "H and W swapped": pool("w < op.W)", "w < op.H)", "only when sizes differ"),
    "padding and stride swapped": pool(
        "q * op.stride - op.padding", "q * op.padding - op.stride", "only at these scalar arguments"
    ),
    "gradient off by a factor": Bug(
        "add_one", "add_one/kernel.h", "op.grad_out(n, c, h, w)", "2 * op.grad_out(n, c, h, w)",
        "grad_input is wrong .* off by a factor of 2",
    ),
    "unwritten tail": pool(
        "(op.out.numel(),", "(op.out.numel() / 8 * 8,", "out is wrong in", "cpu.cpp"
    ),
    "sum in half precision": pool("Acc<T> total = 0", "T total = 0", "only 16-bit dtypes"),
    "float-only maths call": pool("sum += sin(", "sum += sinf(", "only float64"),
    "read past the end": pool(
        "op.out.data[i] = sum", "op.out.data[i] = sum + 0 * Acc<T>(op.x.data[op.x.numel()])",
        "outside a tensor|out of bounds",
    ),
    "overwritten input": pool(
        "op.grad_x.data[i] = cos", "const_cast<T*>(op.x.data)[i] = op.grad_x.data[i] = cos",
        "overwrote its input x",
    ),
    "second output's gradient ignored": pool(
        " + Acc<T>(op.grad_total.data[n * op.C + c])", "", "grad_x is wrong in"
    ),
    "NaN swallowed": pool(SINE, f"fmax({SINE}, Acc<T>(-2))", "swallows a NaN"),
    "fast path that disagrees": Bug(
        "terms", "scaled/cpu.cpp", "n < op.N; ++n) op.out", "n < op.N - 1; ++n) op.out",
        "only the fast path is wrong",
    ),
    "gradient detached": Bug(
        "snake", "snake/kernel.h", "(op.alpha + op.eps)", "(detach(op.alpha) + op.eps)",
        "grad_alpha is wrong in",
    ),
    "argument ignored": Bug(
        "snake", "snake/kernel.h", "op.eps", "1e-9", "only at these scalar arguments"
    ),
    "x and y swapped": Bug(
        "flow_warp", "flow_warp/kernel.h", "x + op.flow(n, 0,", "x + op.flow(n, 1,", "out is wrong"
    ),
}  # fmt: skip

GPU_BUGS = {
    "one block only": pool(
        "unsigned(cdiv(op.out.numel(), kThreads))", "1", "out is wrong", "cuda.cu"
    ),
    "default stream": pool(", 0, stream()>>>", ">>>", "default stream", "cuda.cu"),
    "missing barrier": pool("  __syncthreads();\n", "", "total is wrong in", "cuda.cu"),
}


@pytest.fixture(scope="module")
def workshop(built, tmp_path_factory):
    """A copy of a repo to break. Its build folder is kept, so each bug compiles one file."""
    root = tmp_path_factory.mktemp("planted")

    def get(name, device):
        target = root / device / name
        if not target.exists():
            shutil.copytree(built(name), target, ignore=shutil.ignore_patterns("build", "site"))
        return target

    return get


def assert_caught(workshop, bug, device):
    repo = workshop(bug.repo, device)
    path = repo / "ops" / bug.file
    correct = path.read_text()
    assert correct.count(bug.old) == 1
    path.write_text(correct.replace(bug.old, bug.new))
    try:
        build(repo, OPSMITH_CUDA=str(int(device == "cuda")))
    finally:
        path.write_text(correct)
    tests = f"tests/test_{path.parent.name}.py"
    chosen = "not cpu" if device == "cuda" else "cpu"
    with pytest.raises(AssertionError) as failure:
        run(sys.executable, "-m", "pytest", "-qx", tests, "-k", chosen, cwd=repo, PYTHONPATH="src")
    report = str(failure.value).partition("= FAILURES =")[2]
    assert re.search(bug.says, " ".join(report.splitlines()[:6])), str(failure.value)


@pytest.mark.parametrize("name", CPU_BUGS)
def test_on_the_cpu(workshop, name):
    assert_caught(workshop, CPU_BUGS[name], "cpu")


@pytest.mark.parametrize("name", GPU_BUGS)
def test_on_the_gpu(cuda, workshop, name):
    assert_caught(workshop, GPU_BUGS[name], cuda)
