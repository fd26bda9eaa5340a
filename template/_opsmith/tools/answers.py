"""Reads answers.yml as its author meant it.

Plain YAML would take `no` for false, `1.10` for 1.1 and `010` for 8, and would keep only the last
of two equal keys. Here a value is text unless it is a plain whole number, true, false or blank.
"""

import re
import sys
from pathlib import Path
from typing import Any, NoReturn

import yaml

Answers = dict[str, Any]

MAX_BYTES = 256 * 1024
MAX_DEPTH = 8
MAX_VALUES = 20_000  # an alias counts each time that it is used
BLANKS = ("", "~", "null")


class Reader:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.values = 0

    def refuse(self, mark: Any, problem: str) -> NoReturn:
        sys.exit(f"{self.path.name}, line {mark.line + 1}: {problem}")

    def compose(self, text: bytes) -> Any:
        """Depth is checked on the parser's events, since building a deep tree would recurse."""
        depth = 0
        for event in yaml.parse(text, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                self.refuse(event.start_mark, f"answers nest at most {MAX_DEPTH} deep.")
        return yaml.compose(text, yaml.BaseLoader)

    def value(self, node: Any, depth: int = 0) -> Any:
        self.values += 1
        if self.values > MAX_VALUES or depth > MAX_DEPTH:
            self.refuse(node.start_mark, "its aliases make the answers too large. Write them out.")
        if isinstance(node, yaml.MappingNode):
            return self.mapping(node, depth)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, depth + 1) for item in node.value]
        if node.style:  # in quotes, or a block
            return node.value
        if re.fullmatch(r"0|[1-9]\d{0,17}|true|false", node.value) or node.value in BLANKS:
            return yaml.safe_load(node.value)
        return node.value

    def mapping(self, node: Any, depth: int) -> Answers:
        result: Answers = {}
        lines: dict[str, int] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                self.refuse(key.start_mark, "a key should be a name. Put text with { in quotes.")
            if key.value in lines:
                twice = f"{key.value} is given twice, here and in line {lines[key.value]}"
                self.refuse(key.start_mark, f"{twice}. Merge the two.")
            lines[key.value] = key.start_mark.line + 1
            result[key.value] = self.value(value, depth + 1)
        merged = result.pop("<<", [])
        for base in merged if isinstance(merged, list) else [merged]:
            if not isinstance(base, dict):
                self.refuse(node.start_mark, "<< should name a mapping, as in <<: *first.")
            result = base | result
        return result


def read_answers(path: Path) -> Answers:
    """A blank answer is left out, and so has its default."""
    if not path.is_file():
        sys.exit(f"{path.name} is missing. Restore it: .copier-answers.yml has its last answers.")
    if path.stat().st_size > MAX_BYTES:
        sys.exit(f"{path.name} is larger than {MAX_BYTES // 1024} KiB, the most that is read.")
    reader = Reader(path)
    try:
        document = reader.compose(path.read_bytes())
    except yaml.MarkedYAMLError as error:
        mark: Any = error.problem_mark
        line = "".join(path.read_text("utf-8", "replace").splitlines()[mark.line : mark.line + 1])
        reader.refuse(
            mark,
            f"this is not YAML ({error.problem}): {line[:80]!r}. Indent and separate with plain "
            "spaces, not tabs or no-break spaces, and put a value that has [, *, # or : in quotes.",
        )
    except yaml.YAMLError:
        sys.exit(f"{path.name} is not UTF-8 text. Save it as that.")
    answers = document and reader.value(document)
    if not answers:
        sys.exit(f"{path.name} is empty. Restore it: .copier-answers.yml has its last answers.")
    if not isinstance(answers, dict):
        sys.exit(f"{path.name} should have lines like `op_name: swiglu`, with a space after the :.")
    if not answers.get("op_name"):
        sys.exit(f"{path.name} has no op_name. Add a line like `op_name: swiglu`.")
    return {
        key: str(value).lower() if isinstance(value, int) else value
        for key, value in answers.items()
        if value not in (None, "") and not key.startswith("_")
    }
