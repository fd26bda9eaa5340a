"""What the build proves about a rowwise kernel, and what it refuses."""

import shutil

import pytest

from probing import probe
from rendering import render

pytestmark = pytest.mark.builds

ANSWERS = {
    "op_name": "f",
    "pattern": "rowwise",
    "signature": "(Tensor x, Tensor y, Tensor scale, bool flag=True) -> (Tensor out, Tensor total)",
    "tensors": {"scale": "per_row", "total": "per_row"},
}
HELPER = "OP_FN auto norm(auto& op, auto x) { return sqrt(op.sum(x * x)); }"
PLANS = {
    "op.out = op.x / op.sum(op.x); op.out += op.max(op.x);": {"round": [0, 0], "kinds": [1, 2]},
    "op.out = op.sum(floor(op.x / op.mean(op.x)));": {"round": [0, 1], "uses_position": False},
    "op.out = op.sum(op.x > op.max(op.x) / 2 ? 1 : 0);": {"round": [0, 1]},
    "op.total = op.sum(op.x * op.position) * op.scale;": {
        "is_uniform": True,
        "uses_position": True,
    },
    "op.total = op.sum(floor(op.log_softmax(op.x)));": {"round": [0, 1], "kinds": [4, 1]},
    "op.total = op.sum(op.x) + op.x;": {"is_uniform": False},
    "op.out = op.x - detach(op.max(op.x));": {"slopes": [0] * 9},
    "if (op.scale > 0) op.out = norm(op, op.x); else op.out = op.max(op.x);": {"kinds": [3]},
    "auto y = op.x > 0 ? op.x : exp(op.x); op.out = norm(op, y); if (op.x > 0) op.out += 1;": {},
    "if (op.x > 9) print(op.x); op.out = op.sum(op.x);": {"reductions": 1},
    "Real y = op.x; for (int i = 0; i < 8; ++i) y /= norm(op, y); op.out = y;": {
        "round": [*range(8)]
    },
}
REFUSED = {
    "if (op.x > 0) op.out = op.sum(op.x);": "only some elements",
    "if (op.position == 0) return; op.out = op.sum(op.x);": "only some elements",
    "op.out = op.x > 0 ? norm(op, op.x) : norm(op, 2 * op.x);": "only some elements",
    "for (Real y = op.x; y > 1; y /= 2) op.out += op.sum(y);": "only some elements",
    "for (int i = 0; i < 9; ++i) op.out += op.sum(op.x + i);": "at most 8 reductions",
}


@pytest.fixture(scope="module")
def repo(template, tmp_path_factory):
    return render(template, tmp_path_factory.mktemp("plans"), ANSWERS)


def plan_of(repo, body, with_cuda=False):
    return probe(repo, "rowwise", body, HELPER, with_cuda)


@pytest.mark.parametrize("body", PLANS)
def test_what_is_proved(repo, body):
    plans = plan_of(repo, body, with_cuda=bool(shutil.which("nvcc")))
    for plan in (plans["cpu"], plans["cuda"]):
        assert plan["reductions"] > 0 and plan | PLANS[body] == plan


@pytest.mark.parametrize(
    ("body", "twins"),
    [
        ("op.out = norm(op, op.x + op.y) * exp(op.y + op.x);", [[0, 1]]),
        ("op.out = norm(op, op.x + op.y) + op.y;", []),
        ("op.out = (op.x + op.y) / op.sum(op.x);", []),
        ("op.out = op.x + op.y; op.total = op.sum(op.x + detach(op.y));", []),
        ("op.out = op.x + op.scale; op.out += op.flag ? op.y : -op.y;", []),
    ],
)
def test_which_inputs_get_equal_gradients(repo, body, twins):
    assert plan_of(repo, body)["twins"] == twins


def test_each_compiler_numbers_the_reductions_in_its_own_order(repo, nvcc):
    plans = plan_of(repo, "op.out = op.sum(op.x) / op.max(op.x);", with_cuda=True)
    assert plans["cuda"]["kinds"] == [1, 2] == sorted(plans["cpu"]["kinds"])


@pytest.mark.parametrize("body", REFUSED)
def test_what_is_refused(repo, body):
    with pytest.raises(AssertionError, match=f"ops/f/kernel.h: error: .*{REFUSED[body]}"):
        plan_of(repo, body)
