"""sample() and splat() as loads and adds. derived/interpolate.h says what they mean."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from .arithmetic import Number, call, cast, detach, real
from .expr import FALSE, ZERO, Expr, Type, constant, node
from .simplify import both, compare, convert, either, maximum, minimum, select, within


class Border(NamedTuple):
    coordinate: Number


class Flattened(NamedTuple):
    start: Expr
    sizes: tuple[Expr, ...]
    coordinates: tuple["Number | Border", ...]


Argument = Number | Border | Flattened


class Axis(NamedTuple):
    pixel: Expr
    fraction: Expr | None  # of the way to the next pixel. An exact index has none
    is_nan: Expr = FALSE


def _axis(argument: Number | Border, size: Expr) -> Axis:
    number = argument.coordinate if isinstance(argument, Border) else argument
    if number.is_whole:
        index = cast(number, "Index").expr
        is_clipped = isinstance(argument, Border)
        return Axis(maximum(minimum(index, size - 1), ZERO) if is_clipped else index, None)
    x = cast(number, "Real").expr
    if isinstance(argument, Border):
        last = convert(size - 1, Type.FLOAT)
        x = select(compare("<=", x, real(0)), real(0), select(compare(">=", x, last), last, x))
    below = call("floor", detach(x))
    is_finite = compare("!=", call("abs", detach(x)), real(float("inf")))
    pixel = node("pixel", Type.INT, (below, size))
    return Axis(pixel, select(is_finite, x - below, real(0)), compare("!=", x, x))


def _axes(arguments: Sequence[Argument], shape: Sequence[Expr]) -> list[Axis]:
    axes: list[Axis] = []
    for argument, size in zip(arguments, shape, strict=True):
        if isinstance(argument, Flattened):
            axes += map(_axis, argument.coordinates, argument.sizes)
        else:
            axes.append(_axis(argument, size))
    return axes


def _index(arguments: Sequence[Argument], pixels: Sequence[Expr]) -> list[Expr]:
    index, each = [], iter(pixels)
    for argument in arguments:
        if not isinstance(argument, Flattened):
            index.append(next(each))
            continue
        offset, inside = ZERO, []
        for size in argument.sizes:
            pixel = next(each)
            offset = offset * size + pixel
            inside.append(within(pixel, size))
        index.append(select(both(*inside), argument.start + offset, constant(-1)))
    return index


def sample(
    arguments: Sequence[Argument], shape: Sequence[Expr], load: Callable[[list[Expr]], Expr]
) -> Expr:
    axes = _axes(arguments, shape)

    def blend(*pixels: Expr) -> Expr:
        if len(pixels) == len(axes):
            return load(_index(arguments, pixels))
        pixel, fraction, _ = axes[len(pixels)]
        if not fraction:
            return blend(*pixels, pixel)
        return (real(1) - fraction) * blend(*pixels, pixel) + fraction * blend(*pixels, pixel + 1)

    return blend()


def splat(
    arguments: Sequence[Argument], shape: Sequence[Expr], value: Expr
) -> Iterator[tuple[list[Expr], Expr]]:
    """Each index, with its share of the value."""
    axes = _axes(arguments, shape)
    lost = either(*(axis.is_nan for axis in axes))

    def spread(share: Expr, *pixels: Expr) -> Iterator[tuple[list[Expr], Expr]]:
        if len(pixels) == len(axes):
            yield _index(arguments, pixels), share
            return
        pixel, fraction, _ = axes[len(pixels)]
        if not fraction:
            yield from spread(share, *pixels, pixel)
            return
        pixel = select(lost, ZERO, pixel)
        yield from spread(share * (real(1) - fraction), *pixels, pixel)
        yield from spread(share * fraction, *pixels, pixel + 1)

    return spread(value * select(lost, real(float("nan")), real(1)))
