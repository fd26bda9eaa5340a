"""Planned kernels give what the general kernel gives, which is the user's C++ as it stands."""

import json
import random
import re

import pytest
import torch
from torch.testing import assert_close

from planned_repo import ATOMIC, OPS

MODES = [(op, mode, name) for op, row in OPS.items() for mode, name in enumerate(row[1])]
each_mode = pytest.mark.parametrize(("op", "mode", "name"), MODES, ids=[row[2] for row in MODES])


def random_call(op, rng, device):
    # Half of the calls have rows of whole packs.
    choices = rng.choice([[1, 2, 3, 5, 9, 17], [4, 8, 12]])
    shape = [rng.choice(choices) for _ in range(2 if op != "planes" else 4)]
    if op != "planes":
        shape[1] *= rng.choice([1, 1, 30])
    x = torch.randn(shape, device=device)
    x = rng.choice([x, x.movedim(1, -1).contiguous().movedim(-1, 1), x[:1].expand(shape)])
    w = torch.rand(rng.choice([1, 3, 4, 7]) if op != "planes" else shape[1], device=device) + 0.5
    rows = shape[1 if op != "planes" else 2]
    index = torch.randint(rows, (rows,), device=device)
    return (x.requires_grad_(), w.requires_grad_(), index), (rng.randint(1, 3), rng.randint(0, 3))


@each_mode
def test_the_same_as_the_general_kernel(package, device, monkeypatch, op, mode, name):
    rng, function = random.Random(mode), getattr(package("planned"), op)
    torch.manual_seed(mode)
    for _ in range(40):
        tensors, scalars = random_call(op, rng, device)
        grad, found = torch.randn_like(tensors[0]), []
        wanted = rng.choice([tensors[:2], tensors[:1], tensors[1:2]])
        for setting in "01":
            monkeypatch.setenv("OPSMITH_PLANNED", setting)
            out = function(*tensors, mode, *scalars)
            found.append([out, *torch.autograd.grad(out, wanted, grad)])
        for general, planned in zip(*found, strict=True):
            limit = 2e-5 * (1 + general.abs().max().item())
            assert_close(planned, general, rtol=0, atol=limit)


@each_mode
def test_it_is_planned_with_no_needless_atomics(built, op, mode, name):
    (path,) = built("planned").glob(f"build/site/*/_{op}_plan.json")
    plans = {row["values"]["mode"]: row for row in json.loads(path.read_text())["variants"]}
    assert ("atomic" in "".join(plans[mode]["cpu"]["NCHW"])) == (name in ATOMIC)


def test_sums_over_different_loops_are_not_nested(built):
    """The gradient of x(j) - x(i) has a sum over each index. Nesting would square the work."""
    (path,) = built("planned").glob("build/site/*/_planes_plan.json")
    mode = [*OPS["planes"][1]].index("all pairs")
    (plan,) = (x for x in json.loads(path.read_text())["variants"] if x["values"]["mode"] == mode)
    (line,) = (line for line in plan["cpu"]["NCHW"] if line.startswith("backward, grad_x"))
    assert re.search(r"the sum over \w shared", line)


def test_what_cannot_be_read_is_named_and_still_runs(built, package, device):
    (path,) = built("planned").glob("build/site/*/_lines_plan.json")
    assert json.loads(path.read_text())["refusal"].endswith("cannot read this call of `print`")
    x, index = torch.ones(2, 3, device=device), torch.zeros(3, dtype=torch.long, device=device)
    assert not package("planned").lines(x, x[0], index, 99, 1, 0).any()


def test_an_index_out_of_range_is_named(package):
    mode = [*OPS["lines"][1]].index("a length from the data")
    x = torch.ones(1, 4)
    with pytest.raises(RuntimeError, match=r"index \[0, 5\] is out of range for x"):
        package("planned").lines(x, x[0], torch.tensor([0, 0, 6, 0]), mode, 1, 0)


def test_a_stride_that_is_not_positive_takes_the_general_kernel(package, device):
    x, index = torch.arange(6.0, device=device), torch.zeros(6, dtype=torch.long, device=device)
    for stride in (0, -1):
        row = x[None].requires_grad_()
        out = package("planned").lines(row, x[1:2], index, 0, stride, -5)
        at = 5 + stride * torch.arange(6, device=device)
        assert_close(out[0], x[at])
        assert_close(torch.autograd.grad(out.sum(), row)[0][0], at.bincount().float())
