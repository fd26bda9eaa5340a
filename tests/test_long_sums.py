"""A sum of any length is about as accurate as torch.sum."""

import pytest
import torch

LONG = 10**7
each_dtype = pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)


@pytest.fixture
def ops(package):
    return package("pitfalls")


def assert_accurate(actual, terms):
    """`terms` are equal, so that their rounding errors all go one way."""
    exact = terms.flatten()[0].item() * terms.numel()
    assert actual.item() == pytest.approx(exact, rel=16 * torch.finfo(terms.dtype).eps)


@each_dtype
def test_a_gather_and_its_derivatives(ops, device, dtype):
    # One GPU thread makes all of a gather's sum, so there it is shorter.
    x = torch.full((1, LONG if device == "cpu" else LONG // 20), 0.1, dtype=dtype, device=device)
    scale, shift = (x.new_tensor(value).requires_grad_() for value in (1, 0))
    out = ops.total(x, scale, shift)
    assert_accurate(out, x)
    assert_accurate(torch.autograd.grad(out, scale, retain_graph=True)[0], x)
    assert_accurate(torch.autograd.grad(out, shift, x[:, 0])[0], x)  # through share()
    assert_accurate(torch.func.jvp(lambda x: ops.total(x, scale, shift), (x,), (x,))[1], x)


def test_a_gradient_from_one_long_row_among_short_ones(ops, device):
    x = torch.full((LONG // 20,), 0.1, device=device)
    scale, ends = x.new_ones((), requires_grad=True), torch.arange(1, 101, device=device)
    ends[50:] = len(x)
    ops.ragged(x, ends, scale).sum().backward()
    assert_accurate(scale.grad, x)


def test_many_long_sums_side_by_side(ops, device):
    x = torch.full((20_000, 600), 0.1, device=device)
    mask = torch.ones_like(x[0], requires_grad=True)
    ops.total(x, x.new_ones(()), x.new_zeros(()), mask).sum().backward()
    assert_accurate(mask.grad[-1], x[:, 0])


def test_sum_over(ops, device):
    x = torch.full((1, 2**19), 0.1, device=device)
    assert_accurate(ops.weighted(x, torch.ones_like(x[0])) * 2**19, x)


@each_dtype
@pytest.mark.parametrize("rows", [2, LONG], ids=["few rows", "one hot row of many"])
def test_a_scatter(ops, device, dtype, rows):
    x = torch.full((LONG,), 0.1, dtype=dtype, device=device)
    index = torch.arange(LONG, device=device) % rows
    index[::2] = 0
    assert_accurate(ops.segment(x, index, rows)[0], x[::2])


def test_a_broadcast_gradient(package, device):
    gate = torch.full((4 * LONG,), 30.1, device=device)  # where silu(x) is x
    up = torch.ones((), device=device, requires_grad=True)
    package("swiglu").swiglu(gate, up).sum().backward()
    assert_accurate(up.grad, gate)


@each_dtype
@pytest.mark.parametrize("value", [float("inf"), float("-inf"), float("nan")])
def test_a_term_that_is_not_finite_survives(ops, device, dtype, value):
    x = torch.full((10_000,), 0.1, dtype=dtype, device=device)
    x[5000] = value
    total = ops.total(x[None], x.new_ones(()), x.new_zeros(()))
    for result in (total, ops.segment(x, torch.zeros_like(x).long(), 1)):
        torch.testing.assert_close(result[0], x.sum(), equal_nan=True)
