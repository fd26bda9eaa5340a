"""What a kernel means: terms, each added to a tensor for all values of its variables."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from .expr import Expr, Kind, Type, node, walk
from .simplify import both, within


@dataclass(frozen=True)
class Tensor:
    """One that a pass reads or writes."""

    name: str
    like: int  # the declared tensor that has its shape
    element: str  # real, acc, int32, int64 or bool
    layout: str
    role: str = "value"  # as in core/declaration.h, or `temporary`
    optional: bool = False
    differentiable: bool = False
    is_gradient: bool = False
    reduction: str = "sum"
    # Beside a maximum or a minimum: where it was found, and how many terms are equal to it.
    positions: "Tensor | None" = None
    ties: "Tensor | None" = None
    is_keys: bool = False  # see keys.py
    # For a temporary that is copied to a result afterwards.
    stands_for: "Tensor | None" = None
    innermost: int | None = None

    @property
    def symbol(self) -> str:
        """Its name in C++. A temporary's cannot clash with any of the user's."""
        return f"{'s' if self.role == 'temporary' else 't'}_{self.name}"

    @property
    def type(self) -> Type:
        return {"real": Type.FLOAT, "acc": Type.FLOAT, "bool": Type.BOOL}.get(
            self.element, Type.INT
        )


def element(tensor: Tensor, index: Sequence[Expr], shape: Sequence[Expr]) -> Expr:
    """Outside the tensor it reads as zero, and what is added to it is dropped."""
    return node("load", tensor.type, (*index, *shape), tensor)


def like(load: Expr, tensor: Tensor) -> Expr:
    """The same element of another tensor."""
    return element(tensor, index_of(load), shape_of(load))


def index_of(load: Expr) -> tuple[Expr, ...]:
    return load.args[: len(load.args) // 2]


def shape_of(load: Expr) -> tuple[Expr, ...]:
    return load.args[len(load.args) // 2 :]


def is_looked_up(index: Expr) -> bool:
    """Whether it comes from an input of whole numbers, with an entry for each row of work."""
    loads = (x for x in walk(index) if x.op == "load" and x.type is Type.INT)
    return any(y.kind is not Kind.LOOP for x in loads for y in x.variables)


def is_inside(load: Expr) -> Expr:
    return both(*map(within, index_of(load), shape_of(load)))


@dataclass(frozen=True)
class Term:
    """for variables...: if guard: target += value

    With no target it is a check, and the guard says that an index is out of range.
    """

    variables: tuple[Expr, ...]
    guard: Expr
    target: Expr | None
    value: Expr
    position: Expr  # what a maximum's index becomes if this term wins

    @property
    def tensor(self) -> Tensor | None:
        return self.target.value if self.target else None

    @property
    def roots(self) -> tuple[Expr, ...]:
        return (self.guard, self.value, self.position, *([self.target] if self.target else []))

    def accesses(self) -> list[Expr]:
        """The elements that it reads, and its target."""
        return [x for x in walk(*self.roots) if x.op == "load"]

    def map(
        self, change: Callable[[Expr], Expr], variables: Iterable[Expr] | None = None
    ) -> "Term":
        changed = map(change, self.variables if variables is None else variables)
        return Term(
            tuple(dict.fromkeys(x for x in changed if x.op == "variable")),
            change(self.guard),
            self.target and change(self.target),
            change(self.value),
            change(self.position),
        )

    def only_if(self, *conditions: Expr) -> "Term":
        return replace(self, guard=both(self.guard, *conditions))
