"""torch.compile never runs an op's old code, and takes the op under its strictest settings."""

import sys

import pytest
import torch

from rendering import build, render, replace, run

COMPILE = """if True:
    import concurrent.futures, torch, double_ops

    def work():
        x = torch.arange(1, 5, dtype=torch.bfloat16, requires_grad=True)
        y = torch.compile(lambda x: double_ops.twice(x) + 1)(x)
        print(y.dtype, y.tolist(), torch.autograd.grad(y.sum(), x)[0].tolist())

    concurrent.futures.ThreadPoolExecutor().submit(work).result()
"""
KERNEL = """#include "kernel.h"
namespace OP_NAMESPACE {
template <class T>
void forward(const Forward<T>& op) { for (Index n = 0; n < op.N; ++n) op.out(n) = 2 * op.x0(n); }
}"""


@pytest.mark.builds
def test_the_cache_on_disk_follows_the_op(template, tmp_path):
    answers = {"op_name": "twice", "package_name": "double_ops", "pattern": "custom"}
    answers |= {"tensors": {"x0": "real[N]", "out": "real[N]"}, "dtypes": "bfloat16"}
    repo = render(template, tmp_path / "repo", answers)
    (repo / "ops/twice/cpu.cpp").write_text(KERNEL)
    derivatives = repo / "ops/twice/derivatives.py"
    derivatives.write_text("def backward(op):\n    return {'grad_x0': 2 * op.grad_out}\n")
    build(repo, OPSMITH_CUDA="0")

    def compiled():
        cache = str(tmp_path / "cache")
        return run(sys.executable, "-c", COMPILE, cwd=repo / "src", TORCHINDUCTOR_CACHE_DIR=cache)

    assert "bfloat16 [3.0, 5.0, 7.0, 9.0] [2.0, 2.0, 2.0, 2.0]" in compiled()
    replace(derivatives, "2 *", "3 *")
    assert "[3.0, 3.0, 3.0, 3.0]" in compiled()
    replace(repo / "answers.yml", "out: real", "out: acc")
    run("make", "regen", cwd=repo)
    assert "float32 [3.0, 5.0, 7.0, 9.0]" in compiled()
    derivatives.unlink()
    with pytest.raises(AssertionError, match="there is no backward"):
        compiled()


def test_compiled_autograd_on_the_first_backward(built):
    script = """if True:
        import torch, add_one_ops, add_rms_norm_ops, helpers_ops, snake_ops
        x = torch.arange(4.0, dtype=torch.double, requires_grad=True)
        y = add_one_ops.add_one(helpers_ops.reverse(x)[None, None, None]) * torch.arange(4)
        y = y + 0 * snake_ops.snake(x, x + 1) + 0 * add_rms_norm_ops.add_rms_norm(x, x + 1, x)[0]
        compiler = torch.compile(backend="aot_eager", fullgraph=True)
        with torch._dynamo.compiled_autograd._enable(compiler):
            y.sum().backward()
        print(x.grad.tolist())
    """
    names = ("add_one", "add_rms_norm", "helpers", "snake")
    path = ":".join(str(built(name) / "src") for name in names)
    assert "[3.0, 2.0, 1.0, 0.0]" in run(sys.executable, "-c", script, PYTHONPATH=path)


def test_only_compliant_ops(package):
    def model(x):
        return snakes.snake(x, x), helpers.rmsnorm(x, x)

    snakes, helpers, x = package("snake"), package("helpers"), torch.ones(3).double()
    with torch._dynamo.config.patch(only_allow_pt2_compliant_ops=True):
        torch.testing.assert_close(
            torch.compile(model, backend="eager", fullgraph=True)(x), model(x)
        )
