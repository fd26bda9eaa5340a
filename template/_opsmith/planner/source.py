"""Reads a kernel.h, with the headers that it includes, as tokens."""

import re
from pathlib import Path
from typing import NamedTuple

COMMENT_OR_STRING = r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"'
TOKEN = (
    r"\.?\d(?:[eEpP][-+]|[\w.'])*|\w+(?:::\w+)*"
    r"|<<=|>>=|->|\+\+|--|&&|\|\||<<|>>|[-+*/%&|^<>=!]=|\S"
)
# These change nothing that a kernel computes.
IGNORED = r"\[\[\w+\]\]|\bOP_(?:NO_)?UNROLL\b|\bstd::(?=u?int\d\d_t\b)"


class Unreadable(Exception):
    """The kernel has something that the planner does not know. The general kernel runs it."""

    def __init__(self, what: str, place: str = "") -> None:
        super().__init__(what)
        self.what, self.place = what, place

    def __str__(self) -> str:
        return f"{self.place or 'kernel.h'}: the planner cannot read {self.what}"


class Token(NamedTuple):
    text: str
    place: str


def read_tokens(path: Path, root: Path, seen: list[Path]) -> list[Token]:
    """Adds each file that it reads to `seen`."""
    if path in seen:
        return []
    seen.append(path)
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if re.search(r"\\[ \t]*\n", text):
        raise Unreadable("a line that ends in a backslash", path.name)

    def without_comment(found: re.Match[str]) -> str:
        return found[0] if found[0].startswith('"') else " " + "\n" * found[0].count("\n")

    tokens = []
    lines = re.sub(COMMENT_OR_STRING, without_comment, text, flags=re.DOTALL).split("\n")
    for number, line in enumerate(lines, 1):
        place = f"{path.name}:{number}"
        if included := re.match(r'\s*#\s*include\s*"(.*)"', line):
            if included[1] == "arguments.h" or included[1].startswith("opsmith/"):
                continue
            found = [file for base in (path.parent, root) if (file := base / included[1]).is_file()]
            if not found:
                raise Unreadable(f"the header {included[1]}", place)
            tokens += read_tokens(found[0].resolve(), root, seen)
        elif not line.lstrip().startswith("#"):
            words = re.findall(rf'"(?:\\.|[^"\\])*"|{TOKEN}', re.sub(IGNORED, "", line))
            tokens += [Token(word, place) for word in words]
        elif not re.match(r"\s*#\s*(?:pragma\s+(?:once|unroll|GCC unroll)|include\s*<\w+>)", line):
            raise Unreadable("a macro or a library's header", place)
    return tokens
