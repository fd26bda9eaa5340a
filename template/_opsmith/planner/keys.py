"""A maximum or a minimum whose place the data picks, as in `out(index(e), c).max(x(e, c))`.

Any thread may offer a term, so each value becomes a *key*: a whole number that orders as the values
do, and is 0 for no term. Integer atomics find the highest key, with the same result in any order.
Each further step needs the one before, and so its own stage.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from .arithmetic import real
from .expr import ZERO, Expr, Type, node
from .extremes import are_equal
from .simplify import is_zero
from .terms import Tensor, Term, like


class Steps(NamedTuple):
    values: list[Term]  # raise the keys of the values
    positions: list[Term]  # the terms that have the best value raise the keys of their positions
    result: Term  # makes numbers of the keys again
    ties: list[Term]  # count the terms that have both


def steps_of(tensor: Tensor, terms: Sequence[Term], each: Term) -> Steps:
    """`each` is a term for every element of the tensor."""

    def keys(prefix: str, element: str, reduction: str) -> Tensor:
        name = f"{prefix}_keys_{tensor.name}"
        found = Tensor(name, tensor.like, element, tensor.layout, "temporary", is_keys=True)
        return replace(found, reduction=reduction)

    values, positions = keys("value", "int32", tensor.reduction), keys("position", "int64", "max")

    def target(term: Term, other: Tensor) -> Expr:
        assert term.target
        return like(term.target, other)

    def best(term: Term) -> Expr:
        value = node("value_of_key", Type.FLOAT, (target(term, values),))
        return -value if tensor.reduction == "min" else value

    def position(term: Term) -> Expr:
        key = target(term, positions)
        return node("position_of_key", Type.INT, (key,)) if tensor.positions else ZERO

    leading = [term.only_if(are_equal(term.value, best(term))) for term in terms]
    winning = [
        t.only_if(is_zero(t.position - position(t))) if tensor.positions else t for t in leading
    ]
    has_term = node("is_key", Type.BOOL, (target(each, values),))
    return Steps(
        [replace(term, target=target(term, values), position=ZERO) for term in terms],
        [
            replace(t, target=target(t, positions), value=real(0))
            for t in leading
            if tensor.positions
        ],
        replace(each, guard=has_term, value=best(each), position=position(each)),
        [
            replace(term, target=target(term, tensor.ties), value=real(1), position=ZERO)
            for term in winning
            if tensor.ties
        ],
    )
