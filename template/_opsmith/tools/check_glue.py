"""Stops a build whose glue is out of date with answers.yml, or that would ignore a user's files."""

import re
import sys
from collections.abc import Iterator
from typing import Any

import yaml

from answers import read_answers
from repo import JOURNAL, ROOT, read_record

WORDS = {"true": True, "yes": True, "on": True, "false": None, "no": None, "off": None}


def plain(value: Any) -> Any:
    """An answer without what cannot matter: the types of its scalars, and which blank it is."""
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()} or None
    if isinstance(value, list):
        return [plain(each) for each in value] or None
    text = "" if value is None else str(value).strip()
    return WORDS.get(text.lower(), text or None)


def is_same(given: Any, rendered: Any) -> bool:
    """Copier parses a text that is given for a list or a mapping."""
    if plain(given) == plain(rendered):
        return True
    if not (isinstance(given, str) and isinstance(rendered, dict | list)):
        return False
    try:
        return bool(plain(yaml.safe_load(given)) == plain(rendered))
    except yaml.YAMLError:
        return False


def problems() -> Iterator[str]:
    if JOURNAL.exists():
        yield "`make regen` was stopped before it finished. Run `make regen`."
        return
    record = read_record()
    given, rendered = record["defaults"] | read_answers(ROOT / "answers.yml"), record["answers"]
    if changed := [k for k in given | rendered if not is_same(given.get(k), rendered.get(k))]:
        yield f"answers.yml has changed in {', '.join(changed)}. Run `make regen`."
    for folder in (ROOT / "ops").iterdir():
        if folder.is_dir() and folder.name not in record["ops"] and folder.name[0] not in "._":
            yield (
                f"No op lists ops/{folder.name}. Add it under more_ops in answers.yml and run "
                "`make regen`, or move it away. Shared headers go straight in ops/."
            )
    for path in (ROOT / "ops").glob("*/*.*"):
        marks = re.findall(rb"Opsmith format (\d+)", path.read_bytes()) if path.is_file() else []
        if any(int(mark) > record["newest_format"] for mark in marks):
            yield f"{path.relative_to(ROOT)} is for a newer Opsmith. Run `copier update`."


def check() -> None:
    if found := list(problems()):
        sys.exit("\n".join(found))


if __name__ == "__main__":
    check()
