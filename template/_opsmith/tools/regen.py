"""Applies a change to answers.yml. Run it with `make regen`.

It renders the template twice, at the version that this repo has: with the old answers and with the
new. The difference is merged into the repo, all of it or none. Unlike `copier update` this needs no
commit, and an answer that is removed goes back to its default.
"""

import fcntl
import json
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from answers import read_answers
from check_glue import plain
from repo import RECORD, ROOT, read_record
from template import Files, is_the_users, render
from transaction import Transaction, content, has_files, merge, roll_back

ORIGIN = ".copier-answers.yml"
Record = dict[str, Any]


def renamed_ops(old: Record, new: Record) -> Iterator[tuple[str, str]]:
    """An op is renamed if it is gone, and one with the same answers is new."""
    before, after = (
        {record["ops"][0]: "first", **(plain(record["answers"]["more_ops"]) or {})}
        for record in (old, new)
    )
    gone = [name for name in before if name not in after and has_files(ROOT / "ops" / name)]
    added = [name for name in after if name not in before and not has_files(ROOT / "ops" / name)]
    for name in gone:
        sources = [other for other in gone if before[other] == before[name]]
        targets = [other for other in added if after[other] == before[name]]
        if targets and len(sources + targets) > 2:
            sys.exit(
                f"It is not clear which of {', '.join(sources)} is now {' or '.join(targets)}. "
                "Rename the folder in ops/ yourself, or move it away, and run `make regen` again."
            )
        yield from ((name, target) for target in targets)


def plan_moves(old: Record, new: Record) -> Iterator[tuple[str, str]]:
    source, target = (f"src/{record['package']}" for record in (old, new))
    if source != target and has_files(ROOT / source):
        if has_files(ROOT / target):
            sys.exit(f"{source} cannot move to {target}, which exists. Move that away first.")
        yield source, target
    for name, renamed in renamed_ops(old, new):
        yield f"ops/{name}", f"ops/{renamed}"
        tests = [f"tests/test_{each}.py" for each in (name, renamed)]
        if (ROOT / tests[0]).exists() and not (ROOT / tests[1]).exists():
            yield tests[0], tests[1]


def follow(files: Files, moves: list[tuple[str, str]]) -> Files:
    for source, target in moves:
        files = {re.sub(rf"^{source}\b", target, path): data for path, data in files.items()}
    return files


def is_needed(path: str) -> bool:
    """Whether the repo cannot build without it. Any other file may be deleted for good."""
    return path.startswith(("_opsmith/", "src/", "ops/", "CMakeLists.txt", "pyproject.toml"))


def plan_files(change: Transaction, old: Files, new: Files) -> tuple[list[str], list[str]]:
    """Fills `change`. Returns the files with conflicts, and the edited ones that stay behind."""
    conflicts, kept = [], []
    for path in sorted(old.keys() | new.keys()):
        before, after = old.get(path), new.get(path)
        result = own = content(change.present_place(path))
        if own is None:
            result = after if after != before or is_needed(path) else None
        elif path in (ORIGIN, str(RECORD)):
            result = after
        elif is_the_users(path) or after in (before, own):
            pass
        elif own.replace(b"\r\n", b"\n") == before:
            result = after
        elif after is None:
            kept.append(path)
        else:
            result, is_clean = merge(own, before or b"", after)
            conflicts += [] if is_clean else [path]
        if result != own:
            change.files[path] = result
    return conflicts, kept


def regenerate(scratch: Path) -> None:
    roll_back()
    origin, old_record = yaml.safe_load((ROOT / ORIGIN).read_bytes()), read_record()
    answers = {"format": origin["format"], **read_answers(ROOT / "answers.yml")}
    new = render(origin, answers, scratch / "new")
    old = render(origin, old_record["answers"], scratch / "old")
    # The record keeps naming the template as everyone knows it, wherever this one came from.
    fields = yaml.safe_load(new[ORIGIN])
    fields |= {key: origin[key] for key in ("_src_path", "_commit") if key in origin}
    listing = yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, width=10000)
    new[ORIGIN] = new[ORIGIN].splitlines(keepends=True)[0] + listing.encode()

    change = Transaction(list(plan_moves(old_record, json.loads(new[str(RECORD)]))))
    conflicts, kept = plan_files(change, follow(old, change.moves), new)
    change.commit()
    for source, target in change.moves:
        print(f"moved {source} to {target}")
    for path in kept:
        print(f"kept {path}: it is no longer generated, but you changed it")
    if conflicts:
        sys.exit(f"Settle the conflicts marked in: {', '.join(conflicts)}")
    print("The glue is up to date. Bring the files in ops/ in line with it, and run `make test`.")


def main() -> None:
    fcntl.flock(os.open(ROOT, os.O_RDONLY), fcntl.LOCK_EX)  # a second run would undo this one
    try:
        with tempfile.TemporaryDirectory() as scratch:
            regenerate(Path(scratch))
    except OSError as error:
        sys.exit(f"Nothing was changed: {error}. Mend that, and run `make regen` again.")


if __name__ == "__main__":
    main()
