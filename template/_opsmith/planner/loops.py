"""Finds what a `for` counts, so that its body is read once, for a variable."""

from collections.abc import Sequence
from typing import NamedTuple

from .expr import ONE, ZERO, Expr, linear, walk
from .simplify import ceil_divide, conjuncts


class Counter(NamedTuple):
    """A variable of the loop's header, which is `start + step * i` in turn i."""

    symbol: Expr  # what stands for it while the condition is read
    start: Expr
    step: Expr


class Trips(NamedTuple):
    turns: Expr
    starts: list[Expr]  # of each counter
    # A window that is clipped to an image is widened to the whole window, and this clips it again.
    guard: list[tuple[Expr, Expr]]  # each a <= b, in terms of the first counter's symbol
    divisor: Expr


def _alternatives(x: Expr, op: str) -> list[Expr]:
    """Those of which x is the `op`, "min" or "max". For min(a, b) + 1 they are a + 1 and b + 1."""
    for atom in x.args if x.op == "sum" else [x]:
        found = linear(x, atom) if atom.op in ("min", "max") else None
        if found and found[0] is (ONE if atom.op == op else -ONE):
            return [y for side in atom.args for y in _alternatives(found[0] * side + found[1], op)]
    return [x]


def count_trips(counters: Sequence[Counter], condition: Expr) -> Trips | None:
    """None unless the condition is just one or more limits on the first counter."""
    first, symbols = counters[0], {counter.symbol for counter in counters}
    is_falling = first.step.op == "constant" and first.step.value < 0
    sign = -ONE if is_falling else ONE
    ends = []  # of sign * counter, which rises
    for part in conjuncts(condition):
        found = linear(part.args[0], first.symbol) if part.op == "is_negative" else None
        if not found or found[0] is not sign or symbols.intersection(walk(found[1])):
            return None
        ends += _alternatives(-found[1], "min")
    step = first.step * sign
    if not ends or not step.is_uniform:
        return None
    is_lone = len(counters) == 1 and step is ONE
    begins = _alternatives(first.start * sign, "max") if is_lone else [first.start * sign]
    # A count that is the same for all elements is best, and the more so if it slides with them.
    spans = [(begin, end) for begin in begins for end in ends if (end - begin).is_uniform]
    if spans:
        begin, end = max(spans, key=lambda span: not span[0].is_uniform)
    elif len(conjuncts(condition)) == 1:
        begin = first.start * sign
        end = first.symbol * sign - condition.args[0]
        begins, ends = [begin], [end]
    else:
        return None
    rising = first.symbol * sign
    guard = [(other, rising) for other in begins if other is not begin]
    guard += [(rising, other - 1) for other in ends if other is not end]
    starts = [begin * sign, *(counter.start for counter in counters[1:])]
    count = ceil_divide(end - begin, step)
    return Trips(ZERO if count.op == "constant" and count.value < 0 else count, starts, guard, step)
