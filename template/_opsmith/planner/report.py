"""Says in words how a plan reaches each tensor, and which hint would make it faster."""

from collections.abc import Iterator

from .declaration import Declaration
from .expr import Expr, Kind, walk
from .kernels import Kernel
from .memory import Layout, accesses, targets
from .stages import Stage
from .terms import index_of


def _names(*variables: Expr) -> str:
    """The planner's own names have a space, which keeps them apart from the user's."""
    return ", ".join(x.name.replace("index ", "dim").replace(" ", "") for x in variables)


def describe_threads(kernel: Kernel) -> str:
    results = ", ".join(dict.fromkeys(x.value.name for x in targets(kernel.sums))) or "index checks"
    tile = " by ".join(f"{side} {_names(x)}" for x, side in kernel.tile.items() if side > 1)
    parts = [f"threads along {_names(kernel.vector)}"] if kernel.vector else []
    parts += [f"a tile of {tile}"] * bool(tile)
    parts += [f"packs of {kernel.pack}"] * (kernel.pack > 1)
    parts += [f"the sum over {_names(*kernel.split)} shared between threads"] * bool(kernel.split)
    return f"{results}: {'; '.join(parts) or 'one thread'}"


def _reach(load: Expr) -> str:
    index = index_of(load)
    if any(i.has_loads for i in index):
        return "where the data points"
    if any(len(i.variables) > 1 and any(x.kind is Kind.WINDOW for x in i.variables) for i in index):
        return "through a window"
    return "directly"


def describe_tensors(kernel: Kernel, layout: Layout) -> Iterator[str]:
    written = {x.value: one for one in kernel.sums for x in targets([one])}
    seen = set()
    for load in accesses(kernel.sums):
        tensor = load.value
        if tensor in seen:
            continue
        seen.add(tensor)
        if tensor in written:
            how = (
                f"gets atomic {'maxima' if tensor.is_keys else 'adds'}"
                if written[tensor].is_atomic
                else "is made in registers, and stored"
            )
        else:
            is_copied = kernel.orders[tensor] != layout.order(load)
            how = f"is read {_reach(load)}" + ", from a transposed copy" * is_copied
        yield f"{tensor.name} {how}"


def tiled_sizes(kernel: Kernel) -> dict[str, int]:
    """The long sides of its tile, by the names of their sizes. A short size leaves most idle."""
    long = (x for x, side in kernel.tile.items() if side >= 8 and x.kind is not Kind.BATCH)
    sizes = {x.extent.value: kernel.tile[x] for x in long if x.extent.op == "size"}
    return {name: side for text, side in sizes.items() if (name := _declared(text))}


def _declared(text: str) -> str | None:
    """The name to specialise. Neither an optional argument nor the batch has one."""
    name = text.removeprefix("params.").replace(".values", "")
    return None if "." in name or name == "batch" else name


def worth_specializing(stage: Stage, declaration: Declaration) -> list[str]:
    """The sizes and arguments that set a window's length or a stride, or that divide an index."""
    wanted: list[Expr] = []
    for term in (term for one in stage for term in one.terms):
        wanted += [x.extent for x in term.variables if x.kind is Kind.WINDOW]
        for index in (i for load in term.accesses() for i in index_of(load) if not i.has_loads):
            is_window = any(x.kind is Kind.WINDOW for x in index.variables)
            for x in walk(index):
                if x.op in ("floor_divide", "modulo", "quotient", "remainder") and x.variables:
                    wanted.append(x.args[1])
                elif x.op == "sum" and x.variables and is_window:
                    wanted += [atom for atom in x.args if atom.op == "parameter"]
    found = (y for x in walk(*wanted) for y in declaration.sources.get(x, [x]))
    texts = {x.value for x in found if x.op in ("size", "parameter")}
    return sorted(filter(None, map(_declared, texts)))
