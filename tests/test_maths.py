"""Each maths function and its derivatives against PyTorch, kinks and far values included."""

import pytest
import torch

from maths_table import EXPRESSIONS, TABLE, place

SPECIAL = [0, 1, -1, 0.1, 0.5, -0.5, 1.5, 2, 2.5, 3, -3, 49, 100, -100]
NOT_FINITE = [float("inf"), float("-inf"), float("nan")]


@pytest.fixture
def function(package, expression):
    group, position = place(expression)
    return lambda *inputs: getattr(package("maths"), group)(*inputs)[position]


def grid(values, dtype, device):
    axis = torch.tensor(values, dtype=dtype, device=device)
    return [x.clone().requires_grad_() for x in torch.cartesian_prod(axis, axis, axis).T]


def gradients(output, inputs):
    if not output.requires_grad:
        return [torch.zeros_like(x) for x in inputs]
    return torch.autograd.grad(output.sum(), inputs, create_graph=True, materialize_grads=True)


def assert_close(actual, expected, inputs, where=True):
    tolerance = 1e-5 if actual.dtype == torch.float32 else 1e-12
    wrong = ~torch.isclose(actual, expected, tolerance, tolerance, equal_nan=True) & where
    assert not wrong.any(), [x[wrong][:4].tolist() for x in (*inputs, actual, expected)]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("expression", EXPRESSIONS, ids=" ".join)
def test_values(function, expression, dtype, device):
    inputs = grid(SPECIAL + NOT_FINITE, dtype, device)
    expected = TABLE[expression[1]](*inputs)
    # Where PyTorch turns an infinite input into NaN, its own devices disagree.
    settled = ~(expected.isnan() & torch.stack(inputs).isinf().any(0))
    assert_close(function(*inputs), expected, inputs, settled)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("expression", EXPRESSIONS, ids=" ".join)
def test_gradients(function, expression, dtype, device):
    inputs = grid(SPECIAL, dtype, device)
    value = TABLE[expression[1]](*inputs)
    pairs = zip(gradients(function(*inputs), inputs), gradients(value, inputs), strict=True)
    for actual, expected in pairs:
        assert_close(actual, expected, inputs, ~expected.isnan() & ~value.isnan())


@pytest.mark.parametrize("expression", EXPRESSIONS, ids=" ".join)
def test_second_derivatives(function, expression, device):
    generator = torch.Generator().manual_seed(0)
    points = 2 * torch.randn(3, 200, dtype=torch.float64, generator=generator)
    inputs = [x.to(device).requires_grad_() for x in points]
    value = TABLE[expression[1]](*inputs)
    pairs = zip(gradients(function(*inputs), inputs), gradients(value, inputs), strict=True)
    for ours, theirs in pairs:
        rows = zip(gradients(ours, inputs), gradients(theirs, inputs), strict=True)
        for actual, expected in rows:
            scale = 100 + expected.abs().nan_to_num(0)
            assert_close(
                actual / scale, expected / scale, inputs, ~expected.isnan() & ~value.isnan()
            )


@pytest.mark.parametrize("expression", [("pointwise", "sin(x)"), ("pointwise", "cos(x)")])
def test_sine_is_accurate_at_every_magnitude(function, expression, device):
    x = torch.logspace(-30, 30, 400_001, dtype=torch.float32, device=device)
    x = torch.cat([x, -x, torch.arange(1, 60_000, device=device) * (torch.pi / 2)])
    expected = TABLE[expression[1]](x.double(), None, None)
    torch.testing.assert_close(function(x, x, x).double(), expected, rtol=5e-7, atol=1e-14)


@pytest.mark.parametrize("expression", [(p, "cbrt(x * x * x)") for p in ("pointwise", "gather")])
def test_a_zero_slope_is_not_taken_for_an_absent_one(function, device):
    """The chain rule meets 0 * inf here. Skipping the zero would give 0, where the truth is 1."""
    x = torch.zeros(1, device=device, requires_grad=True)
    assert gradients(function(x, x.detach(), x.detach()), [x])[0].isnan()
