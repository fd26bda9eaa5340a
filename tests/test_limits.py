"""All that the documented limits allow works. tests/test_answers.py has what lies past them."""

import pytest
import torch
from torch.testing import assert_close

import limits_repo
from rendering import render


def inputs(device, shape=(3,)):
    torch.manual_seed(0)
    return torch.randn(limits_repo.COUNT, *shape, dtype=torch.float64, device=device)


def stacked(function):
    return lambda x: torch.stack(function(*x))


@pytest.mark.parametrize("name", ["broad", "gathered"])
def test_every_derivative_of_the_largest_signature(package, device, name):
    ours, theirs = stacked(getattr(package("limits"), name)), stacked(limits_repo.expected)
    x = inputs(device, (1,))
    jacrev, jacfwd = torch.func.jacrev, torch.func.jacfwd
    assert_close(ours(x), theirs(x))
    for outer in (jacrev, jacfwd):
        assert_close(outer(ours)(x), outer(theirs)(x))
        for inner in (jacrev, jacfwd):
            second = [outer(inner(lambda x, f=f: f(x).sin().sum()))(x) for f in (ours, theirs)]
            assert_close(*second)


@pytest.mark.parametrize("backend", ["eager", "inductor"])
@pytest.mark.parametrize(("name", "shape"), [("broad", (1,) * 16), ("by_hand", (1,) * 8)])
def test_some_gradients_of_the_largest_shapes(package, device, name, shape, backend):
    tensors = list(inputs(device, shape))
    leaves = [tensors[i].requires_grad_() for i in (0, 15)]
    compiled = torch.compile(getattr(package("limits"), name), backend=backend, fullgraph=True)
    results = [f(*tensors) for f in (compiled, limits_repo.expected)]
    assert_close(list(results[0]), results[1])
    assert_close(*(torch.autograd.grad(y[0].sum() + y[15].sum(), leaves) for y in results))


def test_the_most_ops(template, tmp_path):
    more = {f"op{i}": {} for i in range(63)}
    repo = render(template, tmp_path, {"op_name": "f" * 36, "more_ops": more})
    assert len(list(repo.glob("ops/*/kernel.h"))) == 64
