"""The planner's simplifier never changes a value, on random index expressions."""

import itertools
import operator
import random
import sys

import pytest

from rendering import ROOT

sys.path.append(str(ROOT / "template/_opsmith"))
from planner import simplify
from planner.expr import Kind, coefficients, constant, parameter, variable


def truncated(a, b):
    return abs(a) // b * (1 if a >= 0 else -1)


DIVISIONS = {
    "floor_divide": operator.floordiv,
    "modulo": operator.mod,
    "quotient": truncated,
    "remainder": lambda a, b: a - b * truncated(a, b),
}
MEANINGS = DIVISIONS | {
    "min": min,
    "max": max,
    "select": lambda condition, a, b: a if condition else b,
    "is_negative": lambda a: a < 0,
    "is_zero": lambda a: a == 0,
    "not": operator.not_,
    "and": lambda *parts: all(parts),
}
COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, "==": operator.eq}

W, STRIDE, PAD = parameter("W", is_size=True), parameter("stride"), parameter("pad")
TILE = variable("tile", simplify.ceil_divide(W, constant(4)), Kind.COORDINATE)
X, R = variable("x", W, Kind.COORDINATE), variable("r", constant(3), Kind.WINDOW)


def value_of(x, known):
    if x in known:
        return known[x]
    if x.op == "constant":
        return x.value
    if x.op != "sum":
        return MEANINGS[x.op](*(value_of(operand, known) for operand in x.args))
    total = 0
    for monomial, product in coefficients(x).items():
        for atom in monomial:
            product *= value_of(atom, known)
        total += product
    return total


def draw(rng, depth):
    """An expression, and a function that works it out with no simplifying."""
    if depth == 0:
        leaf = rng.choice([W, STRIDE, PAD, TILE, X, R, constant(rng.randint(-5, 8))])
        factor = rng.choice([1, 1, 2, 4, -1])
        return leaf * factor, lambda known: value_of(leaf, known) * factor
    (a, f), (b, g) = draw(rng, depth - 1), draw(rng, rng.randrange(depth))
    match rng.choice(["+", "+", "-", "*", "divide", "divide", "min", "max", "select"]):
        case "divide":
            name = rng.choice([*DIVISIONS])
            by = rng.choice([constant(2), constant(4), constant(6), W, STRIDE, STRIDE * 2])
            return getattr(simplify, name)(a, by), lambda k: DIVISIONS[name](f(k), value_of(by, k))
        case "select":
            (c, h), (one, other) = draw(rng, 1), rng.choices([*COMPARISONS], k=2)
            test = simplify.both(simplify.compare(one, a, b), simplify.compare(other, a, c))

            def chosen(k):
                holds = COMPARISONS[one](f(k), g(k)) and COMPARISONS[other](f(k), h(k))
                return g(k) if holds else h(k)

            return simplify.select(test, b, c), chosen
        case symbol:
            plain = {"+": operator.add, "-": operator.sub, "*": operator.mul}.get(symbol)
            build = plain or {"min": simplify.minimum, "max": simplify.maximum}[symbol]
            return build(a, b), lambda k: (plain or MEANINGS[symbol])(f(k), g(k))


@pytest.mark.parametrize("seed", range(4))
def test_values_survive_simplifying_and_unrolling(seed):
    rng = random.Random(seed)
    for _ in range(300):
        x, meaning = draw(rng, rng.randint(1, 3))
        for width, r in itertools.product([1, 4, 7], range(3)):
            known = {W: width, STRIDE: rng.randint(1, 3), PAD: rng.randint(-3, 3), R: r}
            known |= {TILE: rng.randrange(-(-width // 4)), X: rng.randrange(width)}
            assert value_of(x, known) == value_of(simplify.at(x, R, r), known) == meaning(known)
