"""Kernels that compile do what they say."""

import runpy
import sys

import pytest
import torch
from torch.testing import assert_close

from rendering import run

NAN = float("nan")


@pytest.fixture
def ops(package):
    return package("pitfalls")


def test_a_copy_of_op_sets_the_same_outputs(ops, device):
    x = torch.tensor([1.0, 2.0], device=device)
    assert_close(ops.pick(x, 3.0), 3 * x)
    assert ops.total(x[None], x[1], x[0]) == 10
    assert ops.segment(x, x.long() * 0, 1) == 3


@pytest.mark.parametrize("repeats", [1, 100])
def test_a_local_sum_inside_sum_over(ops, device, repeats):
    x = torch.tensor([1.0, 2.0, 3.0], device=device).repeat(repeats)
    assert_close(ops.weighted(x[None], x.clamp(min=2) - 1).item(), 2.25)


@pytest.mark.parametrize("scalars", [{"at": 2}, {"at": -1}, {"at": 1, "more": [5]}], ids=str)
def test_a_list_is_not_read_past_its_end(ops, scalars):
    with pytest.raises(RuntimeError, match=r"pick: index -?\d is out of range for \d values"):
        ops.pick(torch.ones(100), **scalars)


def test_a_list_is_not_read_past_its_end_on_the_gpu(built, cuda):
    script = "import torch, pitfalls_ops as p; print(p.pick(torch.ones(1).cuda(), at=2))"
    with pytest.raises(AssertionError, match="index out of range"):
        run(sys.executable, "-c", script, PYTHONPATH=str(built("pitfalls") / "src"))


def test_printing(built, device):
    x = f"torch.tensor([1.25], device='{device}')"
    script = f"import torch, pitfalls_ops as p; p.pick({x}, 2.0, verbose=True).item()"
    output = run(sys.executable, "-c", script, PYTHONPATH=str(built("pitfalls") / "src"))
    assert "y is 2.5 at 0\n" in output and "printf gives 2.50\n" in output


def test_shared_memory_past_what_the_gpu_has(ops, cuda):
    x = torch.ones(3, device=cuda)
    with pytest.raises(RuntimeError, match=r"staged: a block asks for \d+ bytes of shared memory"):
        ops.staged(x, 2**20)
    assert_close(ops.staged(x).cpu(), ops.staged(x.cpu()))


@pytest.mark.parametrize("other", [0, 1e30])
def test_a_nan_coordinate_of_a_splat_reaches_everything(package, device, other):
    image, flow = torch.ones(1, 2, 3, 3, device=device), torch.zeros(1, 2, 3, 3, device=device)
    flow[0, :, 1, 1] = torch.tensor([NAN, other])
    out = package("softsplat").softsplat(image.requires_grad_(), flow.requires_grad_())
    assert out.sum((2, 3)).isnan().all()
    for grad in torch.autograd.grad(out.sum(), (image, flow)):
        assert grad[0, :, 1, 1].isnan().all() and grad.isnan().sum() == 2


@pytest.mark.parametrize("fast_paths", "01")
@pytest.mark.parametrize("value", [NAN, float("inf")])
@pytest.mark.parametrize("pad", [4, 6])
def test_correlation_keeps_a_nan_beside_the_padding(
    built, package, device, monkeypatch, fast_paths, value, pad
):
    monkeypatch.setenv("OPSMITH_FAST_PATHS", fast_paths)
    reference = runpy.run_path(built("correlation") / "ops/correlation/reference.py")["reference"]
    a, b = torch.rand(2, 1, 5, 6, 20, device=device) + 1
    a[0, 1, 0, 0] = b[0, 3, 5, 19] = value
    arguments = (a, b, pad, 1, 4, 1, 1, 1)
    assert_close(
        package("correlation").correlation(*arguments), reference(*arguments), equal_nan=True
    )
