"""What the generated suites do not show of `sums`, maxima and minima: ties, NaN and no terms."""

import json

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

NAN, INF = torch.nan, torch.inf


@pytest.fixture
def ops(package):
    return package("reductions")


def gradient(y, x):
    return torch.autograd.grad(y, x, torch.ones_like(y), retain_graph=True)[0]


def assert_same(actual, expected):
    assert_close(actual, torch.as_tensor(expected).to(actual), rtol=0, atol=0, equal_nan=True)


def test_a_gather_s_ties_share_the_gradient(ops, device):
    rows = [[2, 7, 7, 1], [0.0, -0.0, -1, 0], [-INF] * 4, [1, NAN, INF, NAN], [INF, 0, 0, 0]]
    x = torch.tensor(rows, device=device, requires_grad=True)
    slope, bias = x.new_ones(4), x.new_full([4], -0.0)
    y = ops.maxout(x, slope, bias)
    assert_same(y, [7, 0, -INF, NAN, INF])
    shares = [[0, 1 / 2, 1 / 2, 0], [1 / 3, 1 / 3, 0, 1 / 3], [1 / 4] * 4, [0, 1 / 2, 0, 1 / 2]]
    assert_same(gradient(y, x), [*shares, [1, 0, 0, 0]])
    _, tangent = torch.func.jvp(
        lambda x: ops.maxout(x, slope, bias), (x,), (torch.arange(20.0).to(x).view(5, 4),)
    )
    assert_close(tangent, x.new_tensor([1.5, 16 / 3, 9.5, 14, 16]))


def test_a_gather_with_no_terms_is_zero(ops, device):
    x = torch.ones(3, 0, device=device)
    assert_same(ops.maxout(x, x[0], x[0]), [0, 0, 0])


def test_the_lowest_position_takes_a_tie(ops, device):
    x = torch.randint(2, (2, 3, 9, 8)).to(device, torch.bfloat16).requires_grad_()
    (y, index), expected = ops.max_pool(x), F.max_pool2d(x, 3, 2, 1, return_indices=True)
    assert_same(y, expected[0])
    assert_same(index, expected[1])
    assert_same(gradient(y, x), gradient(expected[0], x))


def test_a_scatter_s_ties_nan_and_empty_rows(ops, device):
    x = torch.tensor([0, 0, 0, -INF, -INF, 1, NAN, NAN, INF], device=device)[:, None]
    target = torch.tensor([0, 0, 0, 1, 1, 3, 3, 3, 4], device=device)
    high, low, index, _ = ops.scatter_range(x.requires_grad_(), target)
    assert_same(high[:, 0], [0, -INF, 0, NAN, INF])
    assert_same(low[:, 0], [0, -INF, 0, NAN, INF])
    assert_same(index[:, 0], [0, 3, -1, 6, 8])
    assert_same(gradient(high, x)[:, 0], [1 / 3] * 3 + [INF, INF, 0, NAN, NAN, INF])
    assert_same(gradient(low, x)[:, 0], [1, 0, 0, INF, 0, 0, NAN, 0, INF])

    high, low, index, _ = ops.scatter_range(x[:0], target[:0])
    assert not high.any() and not low.any() and (index == -1).all()


def test_a_scattered_maximum_is_planned(built):
    (path,) = built("reductions").glob("build/site/*/_scatter_range_plan.json")
    (plan,) = json.loads(path.read_text())["variants"]
    assert "  value_keys_high gets atomic maxima" in plan["cpu"]["NCHW"]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("deterministic", [False, True])
def test_many_threads_tie_for_few_elements(ops, device, deterministic, dtype):
    x = torch.randint(-2, 3, (50_000, 2), device=device).to(dtype).requires_grad_()
    target = torch.randint(5, (50_000,), device=device)
    torch.use_deterministic_algorithms(deterministic)
    try:
        high, low, index, total = ops.scatter_range(x, target)
        found = gradient(high + total, x), gradient(low, x)
    finally:
        torch.use_deterministic_algorithms(False)
    rows = target[:, None].expand_as(x)
    expected = torch.zeros_like(high).scatter_reduce(0, rows, x.sinh(), "amax", include_self=False)
    assert_close(found[0], gradient(expected, x) + 1)
    first = torch.stack([((x == -2) & (rows == row)).int().argmax(0) for row in range(5)])
    assert_same(index, first)
    assert_close(found[1], torch.zeros_like(x).scatter(0, first, x.gather(0, first).cosh()))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_no_gradient_is_lost_to_rounding(ops, device, dtype):
    x, slope, bias = (torch.randn(*s, device=device, dtype=dtype) for s in [(9999, 5), [5], [5]])
    y = ops.maxout(x.requires_grad_(), slope, bias)
    assert gradient(y, x).any(1).all()
    assert_same(y, (x * slope + bias).amax(1))  # as it is only if nothing was fused


def test_a_gradient_from_both_steps_is_rounded_once(ops, device):
    """The two parts nearly cancel, so rounding each to bfloat16 would leave little but error."""
    x = torch.zeros(1, 1, 1, 1, device=device, dtype=torch.bfloat16, requires_grad=True)
    found = gradient(ops.bilateral(x, torch.zeros_like(x), 0.111), x)
    assert_close(found, torch.full_like(x, 1 / 9 - 0.111), rtol=0.005, atol=0)


def test_vmap_does_not_mix_examples_through_a_sum(ops, device):
    """The starter's sum `shared` has no batch dimension."""
    x = torch.randn(3, 2, 4, 5, device=device, dtype=torch.float64)
    mapped = torch.vmap(lambda x: ops.starter(x, None)[0])(x)
    assert_close(mapped, torch.stack([ops.starter(each, None)[0] for each in x]))
