"""Proves that a whole number is not negative, from the ranges of its variables.

For x below W, `W - 1 - x` is least where x is largest. Putting `W - 1` for x leaves 0, so it holds.
"""

from fractions import Fraction
from functools import cache

from .expr import Expr, Monomial, coefficients, ordered

Bound = dict[Monomial, Fraction]
MOST_STEPS = 12


def _is_nonnegative_atom(atom: Expr) -> bool:
    match atom.op:
        case "variable" | "size" | "modulo" | "clamped":
            return True
        case "floor_divide" | "in_packs":
            return is_nonnegative(atom.args[0])
        case "select":
            return all(map(is_nonnegative, atom.args[1:]))
        case "min":
            return all(map(is_nonnegative, atom.args))
        case "max":
            return any(map(is_nonnegative, atom.args))
        case "bits":
            signs = [*map(is_nonnegative, atom.args)]
            return any(signs) if atom.value == "&" else atom.value in "|^" and all(signs)
    return False


def _upper_bound(monomial: Monomial) -> tuple[list[Expr], Expr, int] | None:
    """(atoms, x, d): that product of the monomial's atoms is at most x / d."""
    for atom in sorted(monomial, key=lambda atom: atom.op != "variable"):
        if atom.op in ("variable", "modulo", "clamped"):
            return [atom], atom.args[-1] - 1, 1
        if atom.op == "floor_divide":
            numerator, divisor = atom.args
            if divisor.op == "constant":
                return [atom], numerator, divisor.value
            if divisor in monomial:
                return [atom, divisor], numerator, 1
    return None


@cache
def is_nonnegative(x: Expr) -> bool:
    """False means only that no proof was found."""
    bound: Bound = {monomial: Fraction(factor) for monomial, factor in coefficients(x).items()}
    for _ in range(MOST_STEPS):
        bound = {monomial: factor for monomial, factor in bound.items() if factor}
        if not all(_is_nonnegative_atom(atom) for monomial in bound for atom in monomial):
            return False
        falling = [monomial for monomial, factor in bound.items() if monomial and factor < 0]
        if not falling:
            return bound.get((), Fraction(0)) > -1
        found = next(((m, upper) for m in falling if (upper := _upper_bound(m))), None)
        if not found:
            return False
        monomial, (atoms, largest, divisor) = found
        factor, others = bound.pop(monomial), list(monomial)
        for atom in atoms:
            others.remove(atom)
        for part, count in coefficients(largest).items():
            product = tuple(ordered([*others, *part]))
            bound[product] = bound.get(product, Fraction(0)) + factor * count / divisor
    return False
