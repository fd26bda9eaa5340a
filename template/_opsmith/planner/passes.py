"""A pass as a list of stages. A stage's sums need only the results of earlier stages."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import prod

from .arithmetic import real
from .declaration import Declaration
from .expr import FALSE, TRUE, ZERO, Expr, Kind, Type, variable
from .extremes import Contest
from .gradients import differentiate
from .inversion import invert, is_rectangular, mark_windows, split_digits, without_pinned
from .op import presence
from .reader import Reader
from .simplify import at, both, less, select, substitution
from .source import Unreadable
from .syntax import Node
from .terms import Tensor, Term, element, index_of, is_inside, is_looked_up, like

# How many terms a sum may have and still be computed where finish() reads it, not stored.
# Backward computes it again for each output that reaches an input.
MOST_INLINED = {"forward": 64, "backward": 9}
MOST_TERMS = 512


@dataclass(frozen=True)
class Sum:
    """Terms that are summed over all their variables but those in `kept`."""

    kept: tuple[Expr, ...]
    terms: tuple[Term, ...]
    is_atomic: bool  # otherwise each value of `kept` has an element of its own, which is stored


Stage = list[Sum]


def _coordinates(shape: Sequence[Expr], names: Sequence[str]) -> list[Expr]:
    kinds = [Kind.BATCH if len(shape) > 2 else Kind.COORDINATE, *[Kind.COORDINATE] * len(shape)]
    return [*map(variable, names, shape, kinds)]


class Passes:
    def __init__(self, names: Mapping[str, Node | Unreadable], declaration: Declaration) -> None:
        self.names, self.declaration = names, declaration
        entries = declaration.entries
        self.inputs = [name for name in entries if entries[name]["is_input"]]
        self.sums = [name for name in entries if entries[name].get("is_sum")]
        self.outputs = [name for name in entries if name not in self.inputs + self.sums]
        self.first = self.read("forward", declaration.answers["over"], self.sums or self.outputs)
        self.second = self.read("finish", self.outputs[0], self.outputs) if self.sums else []

    def read(self, function: str, over: str, written: Sequence[str]) -> list[Term]:
        declaration, definition = self.declaration, self.names.get(function)
        if not isinstance(definition, Node):
            raise definition or Unreadable(f"where `{function}` is defined")
        names = [x.text or f"index {dim}" for dim, x in enumerate(definition.children[1:-1])]
        coordinates = _coordinates(declaration.shapes[declaration.tensors[over].like], names)
        own = [name for name in written if declaration.entries[name]["gathered"]]
        terms = Reader(self.names, declaration).read(function, coordinates, written, own)
        if len(terms) > MOST_TERMS:
            raise Unreadable(f"loops that unroll to over {MOST_TERMS} terms")
        terms, _ = split_digits(terms, coordinates)
        return mark_windows(terms, declaration)

    def tensors(self, names: Sequence[str]) -> list[Tensor]:
        return [self.declaration.tensors[name] for name in names]

    def forward(self) -> list[Stage]:
        first, second, sums = self.inlined("forward")
        if not self.sums:
            return self.stages(first, self.tensors(self.outputs))
        return self.stages(first, sums) + self.stages(second, self.tensors(self.outputs))

    def backward(self) -> list[Stage]:
        first, second, sums = self.inlined("backward")
        again = [term for term in first if term.tensor in sums]
        terms = [t for t in first + second if t.tensor]
        contests = {
            x: Contest(x, [term for term in terms if term.tensor == x], self.declaration)
            for x in self.tensors(self.outputs) + sums
            if x.reduction != "sum" and x.differentiable
        }
        searches = [term for contest in contests.values() for term in contest.search()]
        gradients = [found for term in terms for found in self.gradients(term, contests)]
        of_sums = [self.gradient_of(x) for x in sums if x.differentiable]
        of_inputs = [self.gradient_of(x) for x in self.tensors(self.inputs) if x.differentiable]
        stages = [
            *self.stages(again, sums),
            *self.stages(searches, [contest.best for contest in contests.values()]),
            *self.stages([term for term in gradients if term.tensor in of_sums], of_sums),
            *self.stages([term for term in gradients if term.tensor in of_inputs], of_inputs),
        ]
        return _without_unread(stages)

    def gradient_of(self, tensor: Tensor) -> Tensor:
        is_input, is_sum = tensor.name in self.inputs, tensor.name in self.sums
        seeds = [x for x in self.tensors(self.outputs) if x.differentiable]
        return Tensor(
            f"grad_{tensor.name}",
            tensor.like,
            tensor.element,
            tensor.layout,
            "temporary" if is_sum else "derivative" if is_input else "seed",
            optional=is_input or (not is_sum and len(seeds) > 1),
            is_gradient=True,
        )

    def gradients(self, term: Term, contests: Mapping[Tensor, Contest]) -> list[Term]:
        assert term.target
        tensor = term.target.value
        if not tensor.differentiable:
            return []
        seed = like(term.target, self.gradient_of(tensor))
        live = term.only_if(is_inside(seed), presence(seed.value))
        if not (contest := contests.get(tensor)):
            return differentiate(live, seed, self.gradient_of)
        has_won, share = contest.share(term, seed)
        found = differentiate(live.only_if(has_won), share, self.gradient_of)
        return [contest.at_winner(term, gradient) for gradient in found]

    def inlined(self, kind: str) -> tuple[list[Term], list[Term], list[Tensor]]:
        """The terms of forward() and finish(), and the sums that have to be stored between them."""
        first, second, stored = self.first, self.second, []
        for tensor in self.tensors(self.sums):
            terms = [term for term in first if term.tensor == tensor]
            loads = {x: None for term in second for x in term.accesses() if x.value == tensor}
            values = {load: _inline(terms, load, MOST_INLINED[kind]) for load in loads}
            if tensor.reduction != "sum" or None in values.values():
                stored.append(tensor)
                continue
            put = substitution({load: value for load, value in values.items() if value})
            second = [term.map(put) for term in second]
            first = [term for term in first if term.tensor != tensor]
        if self.sums and not stored:
            return [], second + first, []  # what is left of the first are its checks
        return first, second, stored

    def stages(self, terms: Sequence[Term], tensors: Sequence[Tensor]) -> list[Stage]:
        """One that makes the sums, and one that copies those that were made in another order."""
        sums: Stage = []
        copies: Stage = []
        for tensor in tensors:
            if tensor.type is not Type.FLOAT:
                continue  # an index, which is stored with its maximum
            own = [term for term in terms if term.tensor == tensor] or [self.no_term(tensor)]
            if own[0].target and self.is_gathered(tensor, own):
                kept = tuple(x for x in own[0].variables if x in own[0].target.variables)
                sums.append(Sum(kept, tuple(own), is_atomic=False))
                continue
            own = [*map(without_pinned, own)]
            if gather := invert(own, self.declaration):
                sums.append(Sum(tuple(gather[1]), tuple(gather[0]), is_atomic=False))
            elif tensor.reduction != "sum":
                raise Unreadable(f"a {tensor.reduction} of terms that the data scatters")
            elif transposed := _transposed(tensor, own):
                sums += _atomic_sums(
                    [replace(t, target=t.target and like(t.target, transposed)) for t in own]
                )
                blank = self.no_term(tensor)
                assert blank.target
                copy = replace(blank, guard=TRUE, value=like(blank.target, transposed))
                copies.append(Sum(copy.variables, (copy,), is_atomic=False))
            else:
                sums += _atomic_sums(own)
        for check in (term for term in terms if not term.target):
            _add_check(sums, without_pinned(check))
        return [sums, copies]

    def is_gathered(self, tensor: Tensor, terms: Sequence[Term]) -> bool:
        """Whether the kernel gave these terms no index."""
        is_own = self.declaration.answers["tensors"][tensor.like]["gathered"]
        return is_own and not tensor.is_gradient and len({term.target for term in terms}) == 1

    def no_term(self, tensor: Tensor) -> Term:
        shape = self.declaration.shapes[tensor.like]
        index = _coordinates(shape, [f"index {dim}" for dim in range(len(shape))])
        variables = tuple(x for x in index if x is not ZERO)
        return Term(variables, FALSE, element(tensor, index, shape), real(0), ZERO)


def _without_unread(stages: Sequence[Stage]) -> list[Stage]:
    """Backward may not need a sum at all, as where finish() only divides it."""
    read: set[Tensor | None] = set()
    kept: list[Stage] = []
    for stage in reversed(stages):
        needed = []
        for one in stage:
            tensors = {t.tensor for t in one.terms if t.tensor}
            if any(x.role != "temporary" or {x, x.positions, x.ties} & read for x in tensors):
                needed.append(one)
        read |= {x.value for one in needed for term in one.terms for x in term.accesses()}
        kept.insert(0, needed)
    return kept


def _unrolled(term: Term, loops: Sequence[Expr]) -> Iterator[Term]:
    if not loops:
        yield term
        return
    for i in range(loops[0].extent.value):
        yield from _unrolled(term.map(partial(at, variable=loops[0], value=i)), loops[1:])


def _inline(terms: Sequence[Term], load: Expr, most: int) -> Expr | None:
    """An element of a sum as one expression, if it has few terms and all are known."""
    parts: list[Expr] = []
    for term in terms:
        assert term.target
        own = {x: i for x, i in zip(index_of(term.target), index_of(load), strict=True)}
        own.pop(ZERO, None)
        loops = [x for x in term.variables if x not in own]
        if len(own) != sum(x is not ZERO for x in index_of(term.target)):
            return None
        if not all(x.op == "variable" for x in own) or not all(
            x.extent.op == "constant" for x in loops
        ):
            return None
        if prod(x.extent.value for x in loops) + len(parts) > most:
            return None
        put = substitution(own)
        inside = both(is_inside(load), *(less(i, x.extent) for x, i in own.items()))
        parts += [
            select(both(put(one.guard), inside), put(one.value), real(0))
            for one in _unrolled(term, loops)
        ]
    return sum(parts[1:], parts[0]) if parts else real(0)


def _transposed(tensor: Tensor, terms: Sequence[Term]) -> Tensor | None:
    """Atomic adds cost by the cache line. So where an index tensor picks the column, as in
    x(b, c, index(b, n)), they go to a copy in which the channels c are innermost."""
    indices = [index_of(term.target) for term in terms if term.target]
    if len(indices[0]) < 2 or (len(indices[0]) in (4, 5) and tensor.layout == "channels_last"):
        return None
    if not all(is_looked_up(index[-1]) for index in indices):
        return None
    for dim in reversed(range(len(indices[0]) - 1)):
        channels = [(index[dim], index[-1]) for index in indices]
        if all(
            x.op == "variable" and x.kind is not Kind.BATCH and x not in y.variables
            for x, y in channels
        ):
            name = f"transposed_{tensor.name}"
            return Tensor(
                name, tensor.like, "acc", "row_major", "temporary", innermost=dim, stands_for=tensor
            )
    return None


def _atomic_sums(terms: Sequence[Term]) -> list[Sum]:
    groups: dict[tuple[Expr, ...], list[Term]] = {}
    for term in terms:
        assert term.target
        kept = tuple(x for x in term.variables if x in term.target.variables and is_rectangular(x))
        groups.setdefault(kept, []).append(term)
    return [Sum(kept, tuple(group), is_atomic=True) for kept, group in groups.items()]


def _add_check(sums: Stage, check: Term) -> None:
    """A check joins any loop that has its variables."""
    unused = [x for x in check.variables if x not in check.guard.variables and is_rectangular(x)]
    unused = [x for x in unused if not any(x in y.extent.variables for y in check.variables)]
    needed = [x for x in check.variables if x not in unused]
    check = check.only_if(
        *(less(ZERO, x.extent) for x in unused if x.kind in (Kind.LOOP, Kind.WINDOW))
    )
    for i, host in enumerate(sums):
        for term in host.terms:
            if {*needed} <= {*term.variables}:
                sums[i] = replace(
                    host, terms=(*host.terms, replace(check, variables=term.variables))
                )
                return
    kept = tuple(filter(is_rectangular, needed))
    sums.append(Sum(kept, (replace(check, variables=tuple(needed)),), is_atomic=True))
