"""Runs a kernel's functions on expressions in place of numbers, and records the terms they add.

An `if` runs both branches, each under its condition. A loop's body runs once, for a variable.
Only a loop that carries something from one turn to the next is unrolled, if its length is known.
"""

from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from . import arithmetic
from .arithmetic import Number, cast, choose
from .declaration import Declaration
from .expr import FALSE, TRUE, ZERO, Expr, Kind, Type, node, variable, walk
from .interpolation import Border, Flattened
from .loops import Counter, count_trips
from .op import Array, Optional, Recording, Target, members, number, whole
from .simplify import (
    both,
    conjuncts,
    either,
    floor_divide,
    is_zero,
    less,
    modulo,
    negation,
    substitution,
)
from .source import Unreadable
from .syntax import Node
from .terms import Term

MOST_TURNS = 128
MOST_CALLS = 32  # one inside another


@dataclass
class Cell:
    """A variable. It remembers the loops and conditions around its declaration."""

    value: Any
    depth: int = 0
    guard: Expr = TRUE


Scope = ChainMap[str, Cell]


@dataclass
class Frame:
    """A call in progress."""

    depth: int
    returns: list[tuple[Expr, Any]] = field(default_factory=list)
    continues: list[Expr] = field(default_factory=list)
    breaks: list[Expr] | None = None  # None where a loop is read for a variable


class Carried(Exception):
    """A loop's turns depend on each other."""


class Reader:
    def __init__(self, names: Mapping[str, Node | Unreadable], declaration: Declaration) -> None:
        self.names, self.declaration = names, declaration
        self.recording = Recording()
        self.frames: list[Frame] = []
        self.depth = 0  # how many loops around this statement are read for a variable

    def read(
        self, name: str, coordinates: Sequence[Expr], written: Sequence[str], own: Sequence[str]
    ) -> list[Term]:
        """The terms of one function. It adds to the tensors in `own` with no index."""
        self.recording = Recording(variables=tuple(x for x in coordinates if x is not ZERO))
        index = [Number(x, "Index") for x in coordinates]
        op = members(self.declaration, self.recording, written)
        op |= {tensor: op[tensor].call_padded(*index) for tensor in own}
        if size := self.declaration.answers["sum_over"]:
            op["sum_over"] = lambda body: self.sum_over(size, body)
        self.look_up(name, ChainMap())(op, *index)
        return self.recording.terms

    @contextmanager
    def given(self, condition: Expr, *variables: Expr) -> Iterator[None]:
        recording = self.recording
        before = recording.guard, recording.variables, self.depth
        self.depth += len(variables)
        recording.guard = both(recording.guard, condition)
        recording.variables += tuple(x for x in variables if x is not ZERO)
        try:
            yield
        finally:
            recording.guard, recording.variables, self.depth = before

    def new_variable(self, name: str, extent: Expr) -> Expr:
        taken = {x.name for x in self.recording.variables}
        while name in taken:
            name += "_"
        return variable(name, extent, Kind.LOOP)

    def sum_over(self, size: str, body: Callable[[Number], None]) -> None:
        i = self.new_variable(size.lower(), self.declaration.sizes[size])
        try:
            with self.given(TRUE, i):
                body(Number(i, "Index"))
        except Carried:
            raise Unreadable("a variable that changes inside sum_over") from None

    # Functions

    def look_up(self, name: str, scope: Scope) -> Any:
        if name in scope:
            return scope[name].value
        match self.names.get(name):
            case Unreadable() as refusal:
                raise refusal
            case Node() if name in arithmetic.NAMES:
                raise Unreadable(f"a function of your own named `{name}`")
            case Node("function") as function:
                return self.closure(function, ChainMap())
            case Node() as declaration:
                constants: Scope = ChainMap()
                self.run(declaration, constants)
                return constants[name].value
        return arithmetic.CONSTANTS.get(name) or (lambda *values: self.built_in(name, values))

    def built_in(self, name: str, values: Sequence[Any]) -> Any:
        match name, values:
            case "share", [value, body]:
                return body(value)
            case "border", [Number() as coordinate]:
                return Border(coordinate)
            case "flattened", [start, *rest]:
                sizes = tuple(map(whole, rest[: len(rest) // 2]))
                return Flattened(whole(start), sizes, tuple(rest[len(rest) // 2 :]))
            case "cdiv", [a, b]:
                return self.binary("/", Number(whole(a) + whole(b) - 1, "Index"), b)
        return arithmetic.function(name, [*map(number, values)])

    def closure(self, function: Node, outer: Scope) -> Callable[..., Any]:
        *parameters, body = function.children

        def call(*values: Any) -> Any:
            if len(values) != len(parameters) or len(self.frames) > MOST_CALLS:
                raise Unreadable("this call")
            if any(isinstance(self.converted(value, "auto"), Array) for value in values):
                raise Unreadable("an array as an argument")
            scope = outer.new_child()
            for declarator, value in zip(parameters, values, strict=True):
                self.declare(declarator, value, scope)
            self.frames.append(frame := Frame(self.depth))
            try:
                with self.given(TRUE):
                    self.run(body, scope)
            finally:
                self.frames.pop()
            if not frame.returns:
                return None
            *others, (_, result) = frame.returns
            result = self.converted(result, function.text)
            for guard, value in others:
                value = number(self.converted(value, function.text))
                result = choose(self.since(self.recording.guard, guard), value, number(result))
            return result

        return call

    def lambda_of(self, tree: Node, scope: Scope) -> Callable[..., Any]:
        *captures, function = tree.children
        kinds = {capture.text: capture.kind for capture in captures}
        cells = {
            name: cell if kinds.get(name, kinds.get("")) != "copy" else replace(cell)
            for name, cell in scope.items()
        }
        return self.closure(function, ChainMap(cells))

    # Variables

    @staticmethod
    def since(outer: Expr, guard: Expr) -> Expr:
        """What `guard` adds to an outer one."""
        return both(*(part for part in conjuncts(guard) if part not in conjuncts(outer)))

    def converted(self, value: Any, ctype: str) -> Any:
        value = value.value if isinstance(value, Cell) else value
        if ctype == "bool":
            return Number(self.truth(value), "bool")
        return value if ctype in ("auto", "void") else cast(number(value), ctype)

    def declare(self, declarator: Node, value: Any, scope: Scope) -> None:
        """`value` is a Cell if it was given by a variable's name."""
        ctype = declarator.children[0].text
        is_bound = declarator.kind == "reference" and isinstance(value, Cell)
        if not (is_bound and ctype in ("auto", getattr(value.value, "ctype", ""))):
            value = Cell(self.converted(value, ctype), self.depth, self.recording.guard)
        scope[declarator.text] = value

    def operand(self, tree: Node, scope: Scope) -> Any:
        is_variable = tree.kind == "name" and tree.text in scope
        return scope[tree.text] if is_variable else self.evaluate(tree, scope)

    def declare_statement(self, tree: Node, scope: Scope) -> None:
        declarator, *initial = tree.children
        type, *length = declarator.children
        zero = arithmetic.literal("0")
        if not length:
            is_braced = initial and initial[0].kind == "braces"
            given = initial[0].children if is_braced else initial
            return self.declare(declarator, self.operand(given[0], scope) if given else zero, scope)
        items = [self.evaluate(x, scope) for x in (initial[0].children if initial else ())]
        if length[0].kind != "nothing":
            items += [zero] * (whole(self.evaluate(length[0], scope)).value - len(items))
        array = Array(self.recording, [self.converted(x, type.text) for x in items])
        scope[declarator.text] = Cell(array, self.depth, self.recording.guard)

    def assign(self, symbol: str, place: Node, value: Any, scope: Scope) -> None:
        old = self.evaluate(place, scope)
        if isinstance(old, Target) and symbol in ("+=", "-="):
            term = number(value) if symbol == "+=" else arithmetic.unary("-", number(value))
            return old.add(cast(term, "Real").expr, ZERO)
        name = place.children[0] if place.kind == "subscript" else place
        if name.kind != "name" or name.text not in scope:
            raise Unreadable("this assignment")
        cell = scope[name.text]
        if cell.depth < self.depth:
            raise Carried
        new = number(value) if symbol == "=" else self.binary(symbol[:-1], old, value)
        applies = self.since(cell.guard, self.recording.guard)
        new = cast(new, number(old).ctype)
        if name is place:
            cell.value = choose(applies, new, old)
        else:
            i = whole(self.evaluate(place.children[1], scope))
            items = enumerate(cell.value.items)
            changed = [choose(both(applies, is_zero(i - j)), new, item) for j, item in items]
            cell.value = Array(self.recording, changed)

    # Statements

    def run(self, tree: Node, scope: Scope) -> None:
        if self.recording.guard is FALSE:
            return
        try:
            self.run_statement(tree, scope)
        except Unreadable as refusal:
            refusal.place = refusal.place or tree.place
            raise

    def run_statement(self, tree: Node, scope: Scope) -> None:
        match tree.kind, tree.children:
            case "block" | "sequence", statements:
                inner = scope.new_child() if tree.kind == "block" else scope
                for statement in statements:
                    self.run(statement, inner)
            case "declare", _:
                self.declare_statement(tree, scope)
            case "assign", [place, value]:
                self.assign(tree.text, place, self.evaluate(value, scope), scope)
            case "evaluate", [value]:
                self.evaluate(value, scope)
            case "if", [condition, then, otherwise]:
                self.branch(self.truth(self.evaluate(condition, scope)), then, otherwise, scope)
            case "for", [start, condition, steps, body]:
                self.run(start, scope := scope.new_child())
                if not self.count(condition, steps, body, scope):
                    self.unroll(condition, steps, body, scope)
            case _:
                self.jump(tree, scope)

    def jump(self, tree: Node, scope: Scope) -> None:
        frame, guard = self.frames[-1], self.recording.guard
        if tree.kind == "continue":
            frame.continues.append(guard)
        elif tree.kind == "break" and frame.breaks is not None:
            frame.breaks.append(guard)
        elif tree.kind == "break" or self.depth > frame.depth:
            raise Carried
        elif tree.children:
            frame.returns.append((guard, self.evaluate(tree.children[0], scope)))
        self.recording.guard = FALSE

    def branch(self, condition: Expr, then: Node, otherwise: Node, scope: Scope) -> None:
        before, going_on = self.recording.guard, []
        has_jumped = False
        for side, statement in ((condition, then), (negation(condition), otherwise)):
            with self.given(side):
                start = self.recording.guard
                self.run(statement, scope.new_child())
                has_jumped |= self.recording.guard is not start
                going_on.append(self.since(before, self.recording.guard))
        if has_jumped:
            self.recording.guard = both(before, either(*going_on))

    def count(self, condition: Node, steps: Node, body: Node, scope: Scope) -> bool:
        """Reads the body once, if that is enough."""
        names = [step.children[0].text for step in steps.children]
        cells = [scope.maps[0].get(name) for name in names]
        starts = [getattr(cell, "value", None) for cell in cells]
        if not names or len({*names}) < len(names):
            return False
        if not all(getattr(start, "ctype", "") in ("int", "Index") for start in starts):
            return False
        if not all(step.text in ("+=", "-=") for step in steps.children):
            return False

        def scope_with(values: Sequence[Expr]) -> Scope:
            numbers = map(Number, values, (number(start).ctype for start in starts))
            # A depth of -1 makes any change in the body count as carried.
            return scope.new_child({n: Cell(x, -1) for n, x in zip(names, numbers, strict=True)})

        frame = self.frames[-1]
        symbols = [node("counter", Type.INT, value=name) for name in names]
        header = scope_with(symbols)
        recorded = len(self.recording.terms)
        amounts = [whole(self.evaluate(step.children[1], header)) for step in steps.children]
        limit = self.truth(self.evaluate(condition, header))
        counters = [
            Counter(symbol, whole(start), amount * (1 if step.text == "+=" else -1))
            for symbol, start, amount, step in zip(
                symbols, starts, amounts, steps.children, strict=True
            )
        ]
        trips = count_trips(counters, limit)
        before = frame.continues, frame.breaks
        try:
            checks = (root for term in self.recording.terms[recorded:] for root in term.roots)
            if not trips or {*symbols}.intersection(walk(*amounts, *checks)):
                raise Carried
            self.declaration.divisors.append(trips.divisor)
            i = self.new_variable(names[0], trips.turns)
            values = [a + c.step * i for a, c in zip(trips.starts, counters, strict=True)]
            put = substitution({symbols[0]: values[0]})
            frame.continues, frame.breaks = [], None
            clipping = (less(put(a), put(b) + 1) for a, b in trips.guard)
            with self.given(FALSE if trips.turns is ZERO else both(*clipping), i):
                self.run(body, scope_with(values))
        except Carried:
            del self.recording.terms[recorded:]
            return False
        finally:
            frame.continues, frame.breaks = before
        return True

    def unroll(self, condition: Node, steps: Node, body: Node, scope: Scope) -> None:
        frame, recording = self.frames[-1], self.recording
        before, start = (frame.continues, frame.breaks), recording.guard
        breaks: list[Expr] = []
        try:
            for _ in range(MOST_TURNS):
                goes_on = self.truth(self.evaluate(condition, scope))
                if goes_on is FALSE or recording.guard is FALSE:
                    exits = (self.since(start, guard) for guard in (recording.guard, *breaks))
                    recording.guard = both(start, either(*exits))
                    return
                if goes_on is not TRUE:
                    break
                frame.continues, frame.breaks = [], breaks
                self.run(body, scope.new_child())
                ends = (self.since(start, guard) for guard in (recording.guard, *frame.continues))
                recording.guard = both(start, either(*ends))
                # The header's variables may step on after a `break`: nothing reads them then.
                for cell in scope.maps[0].values():
                    cell.guard = recording.guard
                self.run(steps, scope)
        finally:
            frame.continues, frame.breaks = before
        raise Unreadable("a loop of unknown length whose turns depend on each other")

    # Expressions

    def truth(self, value: Any) -> Expr:
        found: Expr = value.truth if hasattr(value, "truth") else cast(number(value), "bool").expr
        return found

    def binary(self, symbol: str, a: Any, b: Any) -> Number:
        a, b = number(a), number(b)
        if symbol in "/%" and a.is_whole and b.is_whole and whole(b).is_uniform:
            ctype, (x, divisor) = arithmetic.alike(a, b)
            self.declaration.divisors.append(divisor)
            # Where the remainder is known to be 0, rounding down is the same as rounding to zero.
            if symbol == "/" and is_zero(modulo(x, divisor)) in conjuncts(self.recording.guard):
                return Number(floor_divide(x, divisor), ctype)
        return arithmetic.binary(symbol, a, b)

    def evaluate(self, tree: Node, scope: Scope) -> Any:
        def value(child: Node, condition: Expr = TRUE) -> Any:
            if both(self.recording.guard, condition) is not FALSE:
                with self.given(condition):
                    return self.evaluate(child, scope)
            # A side that is never taken still has a type.
            recorded, unused = len(self.recording.terms), node("never", Type.BOOL)
            with self.given(unused):
                result = self.evaluate(child, scope)
            del self.recording.terms[recorded:]
            return result

        match tree.kind, tree.text, tree.children:
            case "literal", text, _:
                return arithmetic.literal(text)
            case "name", name, _:
                return self.look_up(name, scope)
            case "lambda", _, _:
                return self.lambda_of(tree, scope)
            case "cast", ctype, [operand]:
                return self.converted(value(operand), ctype)
            case "choose", _, [condition, a, b]:
                first = self.truth(value(condition))
                return choose(first, number(value(a, first)), number(value(b, negation(first))))
            case "binary", "&&" | "||" as symbol, [a, b]:
                first = self.truth(value(a))
                second = self.truth(value(b, first if symbol == "&&" else negation(first)))
                return Number((both if symbol == "&&" else either)(first, second), "bool")
            case "binary", symbol, [a, b]:
                return self.binary(symbol, value(a), value(b))
            case "unary", "!", [operand]:
                return Number(negation(self.truth(value(operand))), "bool")
            case "unary", "*", [operand] if isinstance(optional := value(operand), Optional):
                return optional.value
            case "unary", "-" | "+" | "~" as symbol, [operand]:
                return arithmetic.unary(symbol, number(value(operand)))
            case "subscript", _, [array, i] if isinstance(items := value(array), Array):
                return items.subscript(value(i))
            case "member", name, [owner]:
                return self.member(value(owner), name)
            case "call", _, [callee, *arguments] if callable(function := value(callee)):
                operands = [self.operand(argument, scope) for argument in arguments]
                if getattr(function, "__name__", "") != "call":
                    operands = [self.converted(operand, "auto") for operand in operands]
                return function(*operands)
        raise Unreadable("this expression")

    @staticmethod
    def member(owner: Any, name: str) -> Any:
        found = owner.get(name) if isinstance(owner, dict) else getattr(owner, f"call_{name}", None)
        if found is None or isinstance(found, Unreadable):
            raise found or Unreadable(f"the member `{name}`")
        return found
