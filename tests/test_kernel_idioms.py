"""Kernels that compile do what they say."""

import runpy
import sys

import pytest
import torch
from torch.testing import assert_close

from rendering import ROOT, run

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


SHARED = {
    "[&](Index c) { op.out += op.a(n, c) * op.b.padded(n, c + 1); }": True,
    "[=](Index c) { const auto d = op.a(c) - m; if (d >= 0) op.out(c) -= square(d); }": True,
    "[&](Index c) { for (Index k = 0; k < op.K; ++k) { op.out += op.a(c, k); } }": True,
    "[&](Index c) { share(op.a(c), [&](auto u) { op.out += u * u; }); }": True,
    "[&](Index c) { Index i = c; i *= 2; op.out += op.a(i); }": True,
    "[&](Index c) { total += op.w(c); }": False,
    "[&](Index c) { op.out += op.a(seen++); }": False,
    "[&](Index c) { op.out += (total += op.w(c)); }": False,
    "[&](Index c) { op.out += 1; (total) += 1; }": False,
    "[&](Index c) { if (op.w(c) > best) best = op.w(c); }": False,
    "[&](Index c) { auto& own = total; own += 1; }": False,
    "[&](Index c) { auto own = &total; *own += 1; }": False,
    "[&](Index c) { auto own = totals; ++own[0]; }": False,
    "[&](Index c) { { Index i = 0; } ++i; }": False,
    "[&](Index c) { for (Index i = 0; i < 2; ++i) op.out += 1; ++i; }": False,
    "[&](Index c) { totals[c % 2] += 1; }": False,
    "[&](Index c) { totals[op.group(c)] += op.w(c); }": False,
    "[&](Index c) { counter.add(c); }": False,
    "[&](Index c) { helper(c); }": False,
    "[&](Index c) { helper<2>(c); }": False,
    "body": False,
}


def test_which_bodies_gpu_threads_share(tmp_path):
    checks = [
        f'static_assert(BodyText("{body}").can_be_shared() == {int(shared)}, "{body}");'
        for body, shared in SHARED.items()
    ]
    head = ['#include "opsmith/derived/sum_over.h"', "using opsmith::detail::derived::BodyText;"]
    (tmp_path / "main.cpp").write_text("\n".join(head + checks))
    runtime = ROOT / "template/_opsmith/csrc"
    assert not run("g++", "-std=c++20", "-fsyntax-only", "-I", runtime, tmp_path / "main.cpp")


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
