"""Reverse mode: from each term, one term for each element that it reads.

`out(i) += w(k) * x(i + k)` gives `grad_w(k) += grad_out(i) * x(i + k)`, and likewise for x. The
derivative of a function is left to autodiff/functions.h, so that it stands once. As there, a
gradient is live or dead, and a dead one is skipped rather than multiplied by zero.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from .arithmetic import FLAT, SMOOTH, real
from .expr import FALSE, TRUE, ZERO, Expr, Type, node, walk
from .simplify import both, either, negation, select
from .terms import Tensor, Term, like


class Adjoint(NamedTuple):
    value: Expr
    live: Expr


def _total(parts: list[Adjoint]) -> Adjoint:
    if len({part.live for part in parts}) > 1:
        live = either(*(part.live for part in parts))
        parts = [Adjoint(select(part.live, part.value, real(0)), live) for part in parts]
    return Adjoint(sum((part.value for part in parts[1:]), parts[0].value), parts[0].live)


def _to_operands(x: Expr, adjoint: Adjoint) -> Iterator[tuple[Expr, Adjoint]]:
    value, live = adjoint
    match x.op, x.args:
        case "+" | "-", [a, b]:
            yield a, adjoint
            yield b, Adjoint(value if x.op == "+" else -value, live)
        case "negate", [a]:
            yield a, Adjoint(-value, live)
        case "*", [a, b]:
            yield a, Adjoint(value * b, live)
            yield b, Adjoint(value * a, live)
        case "select", [condition, a, b]:
            yield a, Adjoint(value, both(live, condition))
            yield b, Adjoint(value, both(live, negation(condition)))
        case "/" | "call", operands if x.value not in FLAT:
            name = x.value or "divide"
            for i, operand in enumerate(operands):
                exists = node("has_slope", Type.BOOL, operands, (name, i))
                exists = TRUE if name in (*SMOOTH, "divide") else exists
                # A quotient's slope by its numerator does not need the numerator.
                needed = (real(1), operands[1]) if (name, i) == ("divide", 0) else operands
                slope = node("slope", x.type, needed, (name, i))
                yield operand, Adjoint(value * slope, both(live, exists))


def differentiate(term: Term, seed: Expr, gradient_of: Callable[[Tensor], Tensor]) -> list[Term]:
    """`seed` is the gradient of the term's value."""
    parts: dict[Expr, list[Adjoint]] = defaultdict(list, {term.value: [Adjoint(seed, TRUE)]})
    found = []
    for x in reversed([*walk(term.value)]):
        if x not in parts or x.type is not Type.FLOAT or not x.has_loads:
            continue
        adjoint = _total(parts[x])
        if x.op != "load":
            for operand, part in _to_operands(x, adjoint):
                parts[operand].append(part)
        elif x.value.differentiable:
            target = like(x, gradient_of(x.value))
            gradient = replace(term, target=target, value=adjoint.value, position=ZERO)
            found.append(gradient.only_if(adjoint.live))
    return [gradient for gradient in reversed(found) if gradient.guard is not FALSE]
