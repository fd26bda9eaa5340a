"""Parses the plain C++ that kernels are written in. All else is refused, and never guessed at."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn

from .source import Token, Unreadable

TYPES = {
    "auto": "auto",
    "void": "void",
    "bool": "bool",
    "int": "int",
    "int32_t": "int",
    "Index": "Index",
    "int64_t": "Index",
    "long": "Index",
    "unsigned": "unsigned",
    "uint32_t": "unsigned",
    "float": "float",
    "double": "double",
}
QUALIFIERS = {"const", "constexpr", "inline", "OP_FN"}
PRECEDENCE = ["||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %"]
ASSIGNMENTS = "= += -= *= /= %= &= |= ^= <<= >>=".split()


class Node(NamedTuple):
    kind: str
    place: str  # as file:line
    text: str = ""
    children: tuple["Node", ...] = ()


@dataclass
class Parser:
    tokens: list[Token]
    position: int = 0
    generic: set[str] = field(
        default_factory=set
    )  # a template's types, known only in its parameters

    def peek(self, ahead: int = 0) -> str:
        at = self.position + ahead
        return self.tokens[at].text if at < len(self.tokens) else ""

    @property
    def place(self) -> str:
        return self.tokens[min(self.position, len(self.tokens) - 1)].place

    def refuse(self) -> NoReturn:
        raise Unreadable(f"this use of `{self.peek()}`", self.place)

    def take(self) -> str:
        if not self.peek():
            self.refuse()
        self.position += 1
        return self.peek(-1)

    def accept(self, *texts: str) -> str:
        return self.take() if self.peek() in texts else ""

    def expect(self, text: str) -> None:
        if not self.accept(text):
            self.refuse()

    def node(self, kind: str, text: str = "", *children: Node) -> Node:
        return Node(kind, self.tokens[self.position - 1].place, text, children)

    def name(self) -> str:
        return self.take() if self.peek().isidentifier() else self.refuse()

    def listed(self, item: Callable[[], Node], end: str) -> list[Node]:
        items = []
        while not self.accept(end):
            items.append(item())
            if self.peek() != end:
                self.expect(",")
        return items

    def type(self) -> str:
        """Empty if there is none here."""
        start = self.position
        while self.accept(*QUALIFIERS):
            pass
        if self.peek() not in TYPES:
            self.position = start
            return ""
        word = self.take()
        if word in ("long", "unsigned"):
            self.accept("long" if word == "long" else "int")
        self.accept("const")
        return TYPES[word]

    def declarator(self, type: str) -> Node:
        """A name with its type as the first child, and its array length as the second."""
        kind = "reference" if self.accept("&", "&&") else "variable"
        name = self.name() if self.peek().isidentifier() else ""
        children = [self.node("type", type)]
        if self.accept("["):
            children.append(self.node("nothing") if self.peek() == "]" else self.expression())
            self.expect("]")
        return self.node(kind, name, *children)

    def parameter(self) -> Node:
        if self.peek(self.peek() == "const") in self.generic:
            self.accept("const")
            self.take()
            return self.declarator("auto")
        return self.declarator(self.type() or self.refuse())

    def function(self, returns: str) -> Node:
        """From the parameters on. The children are those, and then the body."""
        parameters = self.listed(self.parameter, ")") if self.accept("(") else []
        self.generic = set()
        if self.accept("->"):
            returns = self.type() or self.refuse()
        if self.peek() != "{":
            self.refuse()
        return self.node("function", returns, *parameters, self.statement())

    def declarations(self, type: str) -> Node:
        def declaration() -> Node:
            declarator = self.declarator(type)
            if not self.accept("=") and self.peek() != "{":
                return self.node("declare", "", declarator)
            if self.accept("{"):
                values = self.node("braces", "", *self.listed(self.expression, "}"))
                return self.node("declare", "", declarator, values)
            return self.node("declare", "", declarator, self.expression())

        return self.sequence(declaration)

    def sequence(self, item: Callable[[], Node]) -> Node:
        items = [item()]
        while self.accept(","):
            items.append(item())
        return self.node("sequence", "", *items)

    def effect(self) -> Node:
        """An assignment or a call. `++i` becomes `i += 1`."""
        step = self.accept("++", "--")
        target = self.expression()
        if step := step or self.accept("++", "--"):
            return self.node("assign", step[0] + "=", target, self.node("literal", "1"))
        if symbol := self.accept(*ASSIGNMENTS):
            return self.node("assign", symbol, target, self.expression())
        return self.node("evaluate", "", target)

    def simple(self, end: str) -> Node:
        if self.accept(end):
            return self.node("sequence")
        type = self.type()
        result = self.declarations(type) if type else self.sequence(self.effect)
        self.expect(end)
        return result

    def bracketed(self) -> Node:
        self.expect("(")
        inner = self.expression()
        self.expect(")")
        return inner

    def statement(self) -> Node:
        place = self.place
        match self.accept("{", "if", "for", "while", "return", "continue", "break"):
            case "{":
                statements = []
                while not self.accept("}"):
                    statements.append(self.statement())
                return Node("block", place, "", tuple(statements))
            case "if":
                self.accept("constexpr")
                condition, then = self.bracketed(), self.statement()
                otherwise = self.statement() if self.accept("else") else self.node("block")
                return Node("if", place, "", (condition, then, otherwise))
            case "for":
                self.expect("(")
                start, condition = self.simple(";"), self.expression()
                self.expect(";")
                return Node(
                    "for", place, "", (start, condition, self.simple(")"), self.statement())
                )
            case "while":
                nothing = self.node("sequence")
                return Node(
                    "for", place, "", (nothing, self.bracketed(), nothing, self.statement())
                )
            case "":
                return self.simple(";")
            case jump:
                value = () if self.peek() == ";" else (self.expression(),)
                self.expect(";")
                return Node(jump, place, "", value)

    def expression(self) -> Node:
        condition = self.binary(0)
        if not self.accept("?"):
            return condition
        chosen = self.expression()
        self.expect(":")
        return self.node("choose", "", condition, chosen, self.expression())

    def binary(self, level: int) -> Node:
        if level == len(PRECEDENCE):
            return self.unary()
        left = self.binary(level + 1)
        while symbol := self.accept(*PRECEDENCE[level].split()):
            left = self.node("binary", symbol, left, self.binary(level + 1))
        return left

    def unary(self) -> Node:
        if symbol := self.accept("-", "+", "!", "*", "~"):
            return self.node("unary", symbol, self.unary())
        if self.peek() == "(" and self.peek(1) in TYPES and self.peek(2) == ")":
            self.take()
            type = self.type()
            self.take()
            return self.node("cast", type, self.unary())
        result = self.primary()
        while symbol := self.accept("(", "[", "."):
            if symbol == ".":
                result = self.node("member", self.name(), result)
            else:
                kind, end = ("call", ")") if symbol == "(" else ("subscript", "]")
                result = self.node(kind, "", result, *self.listed(self.expression, end))
        return result

    def primary(self) -> Node:
        if self.peek() == "(":
            return self.bracketed()
        if self.accept("["):
            captures = self.listed(self.capture, "]")
            return self.node("lambda", "", *captures, self.function("auto"))
        if self.accept("static_cast"):
            self.expect("<")
            type = self.type() or self.refuse()
            self.expect(">")
            return self.node("cast", type, self.bracketed())
        if type := self.type():
            end = {"(": ")", "{": "}"}[self.accept("(", "{") or self.refuse()]
            operand = self.expression()
            self.expect(end)
            return self.node("cast", type, operand)
        if re.match(r"\.?\d", self.peek()):
            return self.node("literal", self.take())
        return self.node("name", self.name())

    def capture(self) -> Node:
        """One with no name is the default."""
        kind = "reference" if self.accept("&", "=") == "&" else "copy"
        return self.node(kind, self.name() if self.peek().isidentifier() else "")


def _definitions(tokens: list[Token]) -> list[list[Token]]:
    """The tokens of each thing that the op's namespace defines."""
    found: list[list[Token]] = [[]]
    depth = 0
    for token in tokens:
        if depth == 0 and token.text == "}":
            continue  # the namespace's own
        found[-1].append(token)
        depth += (token.text in ("{", "(")) - (token.text in ("}", ")"))
        texts = [token.text for token in found[-1]]
        if texts[0] == "namespace" and token.text == "{":
            if texts[1] not in ("OP_NAMESPACE", "{"):
                raise Unreadable("a namespace other than OP_NAMESPACE", token.place)
            found[-1], depth = [], 0
        elif depth == 0 and (token.text == ";" or (token.text == "}" and "=" not in _head(texts))):
            found.append([])
    return [definition for definition in found if len(definition) > 1]


def _head(texts: list[str]) -> list[str]:
    return texts[: next((i for i, text in enumerate(texts) if text in "({"), len(texts))]


def parse(tokens: list[Token]) -> dict[str, Node | Unreadable]:
    """Each function and constant by name. What is unreadable matters only if forward uses it."""
    names: dict[str, Node | Unreadable] = {}

    def define(name: str, meaning: Node | Unreadable, place: str) -> None:
        names[name] = Unreadable(f"the overloads of `{name}`", place) if name in names else meaning

    for definition in _definitions(tokens):
        parser, texts = Parser(definition), [token.text for token in definition]
        if texts[0] == "using" or {"operator", "typedef", "enum"} & {*texts}:
            raise Unreadable("an operator, a type alias or an enum", parser.place)
        try:
            if parser.accept("template"):
                parser.expect("<")
                while parser.accept("class", "typename"):
                    parser.generic.add(parser.name())
                    parser.accept(",")
                parser.expect(">")
            parser.accept("static")
            type = parser.type() or parser.refuse()
            if parser.peek(1) == "(":
                define(parser.name(), parser.function(type), parser.place)
            else:
                for declaration in parser.declarations(type).children:
                    define(declaration.children[0].text, declaration, parser.place)
        except Unreadable as refusal:
            for name in filter(str.isidentifier, _head(texts)):
                names[name] = refusal
    return names
