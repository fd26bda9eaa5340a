"""The build takes a step for affine only if it is."""

import shutil

import pytest

from probing import probe
from rendering import render

pytestmark = pytest.mark.builds

ANSWERS = {
    "op_name": "f",
    "pattern": "scan",
    "signature": "(Tensor x, Tensor reset, Tensor key, Tensor? gate=None, bool flag=True)",
    "states": {"h": None, "g": None, "v": {"size": 4}},
    "tensors": {"reset": "bool", "key": "vector"},
}
HELPER = """struct RoundThrough {
  static OP_FN auto value(auto x) { return rint(x.raw); }
  static OP_FN auto derivative(auto, auto) { return 1; }
};"""
AFFINE = [
    "op.h = lerp(op.h, op.x, sigmoid(op.x)) - (op.g - op.h) / op.x; op.out = op.h > 0;",
    "if (op.reset || op.x > 0) op.h = 0; op.h = op.gate.value_or(1) * where(op.flag, op.h, op.g);",
    "op.v = where(op.key > 0, op.v, op.h) * exp(op.key); op.out = tanh(op.sum(op.v * op.v));",
]
NOT_AFFINE = [
    "op.h = op.h * op.g;",
    "op.h = op.x / op.h;",
    "op.h = lerp(op.h, op.x, op.g);",
    "if (op.flag && op.x > 1e9) op.h = relu(op.h);",
    "if (op.h > 1) op.h = 0;",
    "op.g = op.h < 0 ? -op.h : op.h;",
    "op.h += op.h > 0;",
    "op.h = op.x * detach(op.h);",
    "op.h = evaluate<RoundThrough>(op.h + op.x);",
    "op.v = where(op.v > 0, op.v, 0);",
    "op.v = op.v * op.h;",
]


@pytest.fixture(scope="module")
def repo(template, tmp_path_factory):
    return render(template, tmp_path_factory.mktemp("plans"), ANSWERS)


def plans_of(repo, body):
    return probe(repo, "scan", body, HELPER, with_cuda=bool(shutil.which("nvcc"))).values()


@pytest.mark.parametrize("body", AFFINE + NOT_AFFINE)
def test_what_is_affine(repo, body):
    for plan in plans_of(repo, body):
        assert plan["is_affine"] == (body in AFFINE) and not plan["mixes_components"]


def test_a_sum_that_reaches_a_state_keeps_the_steps_in_order(repo):
    for plan in plans_of(repo, "if (op.sum(op.v) > 0) op.h = op.x; op.out = op.sum(op.key);"):
        assert plan == {"sums": 2, "is_affine": False, "mixes_components": True}


def test_too_many_sums_are_refused(repo):
    with pytest.raises(AssertionError, match=r"ops/f/kernel.h: error: .*at most 8 sums"):
        plans_of(repo, "for (int i = 0; i < 9; ++i) op.out += op.sum(op.v + i);")
