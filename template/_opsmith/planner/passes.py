"""A pass as a list of stages. A stage's sums need only the results of earlier stages."""

from collections.abc import Mapping, Sequence

from .declaration import Declaration
from .extremes import Contest
from .gradients import differentiate
from .inlining import inline
from .inversion import mark_windows, split_digits
from .op import presence
from .reader import Reader
from .simplify import substitution
from .source import Unreadable
from .stages import Stage, coordinates_of, stages_of
from .syntax import Node
from .terms import Tensor, Term, is_inside, like

# How many terms a sum may have and still be computed where finish() reads it, not stored.
# Backward computes it again for each output that reaches an input.
MOST_INLINED = {"forward": 64, "backward": 9}
MOST_TERMS = 512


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
        coordinates = coordinates_of(declaration.shapes[declaration.tensors[over].like], names)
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
            values = {load: inline(terms, load, MOST_INLINED[kind]) for load in loads}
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
        return stages_of(terms, tensors, self.declaration)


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
