"""Stops a build whose glue is out of date with answers.yml, or that would ignore a user's files."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parents[1]
NEWEST_FORMAT = 1


def plain(value: Any) -> Any:
    """An answer as Copier takes it: text may stand for a value, and all empty answers are equal."""
    return str(value).strip() if isinstance(value, int | float | str) and value else value or None


def is_same(given: Any, rendered: Any) -> bool:
    if plain(given) == plain(rendered):
        return True
    try:
        return isinstance(given, str) and plain(yaml.safe_load(given)) == plain(rendered)
    except yaml.YAMLError:
        return False


def problems() -> Iterator[str]:
    record = json.loads((ROOT / "tools/rendered.json").read_bytes())
    try:
        given = record["defaults"] | yaml.safe_load((ROOT / "answers.yml").read_bytes())
    except (yaml.YAMLError, TypeError) as error:
        yield f"answers.yml is not a YAML mapping: {error}"
        return
    rendered = record["answers"]
    if changed := [k for k in given | rendered if not is_same(given.get(k), rendered.get(k))]:
        yield f"answers.yml has changed in {', '.join(changed)}. Run `make regen`."
    for folder in (ROOT / "ops").iterdir():
        if folder.is_dir() and folder.name not in (*record["ops"], "__pycache__"):
            yield (
                f"No op lists ops/{folder.name}. Add it under more_ops in answers.yml and run "
                "`make regen`, or move it away. Shared headers go straight in ops/."
            )
    for path in (ROOT / "ops").glob("*/*.*"):
        marks = re.findall(rb"Opsmith format (\d+)", path.read_bytes()) if path.is_file() else []
        if any(int(mark) > NEWEST_FORMAT for mark in marks):
            yield f"{path.relative_to(ROOT)} is for a newer Opsmith. Run `copier update`."


if __name__ == "__main__":
    sys.exit("\n".join(problems()) or None)
