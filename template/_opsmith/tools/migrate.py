"""Sorts out the generated files that `copier update` has left in their old places.

Copier would delete a file that is no longer rendered, edits and all, so the template hides such
files from it. This compares each with what was rendered. An untouched one is deleted. An edit is
merged into the file's successor, or else the file is moved to kept/.
"""

import importlib
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from install import need
from repo import ROOT


class Release(NamedTuple):
    """One that moved or dropped files. copier.yml lists the same paths."""

    witness: str  # while this is there, an update has left files behind
    added: str  # a file that came with it
    moved: dict[str, str]  # each old folder, and where its files are now
    dropped: tuple[str, ...] = ()


DERIVED = "_opsmith/csrc/opsmith/derived"
PLAN_ROWS = "_opsmith/tools/plan_rows.py"
RELEASES = [
    Release(
        "tools/rendered.json",
        "_opsmith/rendered.json",
        {
            "benchmarks/": "_opsmith/benchmarks/",
            "cmake/": "_opsmith/cmake/",
            "csrc/ops/": "_opsmith/csrc/glue/",
            "csrc/opsmith/": "_opsmith/csrc/opsmith/",
            "_runtime/": "_opsmith/",
            "tests/harness/": "_opsmith/harness/",
            "tools/": "_opsmith/tools/",
        },
    ),
    Release(
        f"{DERIVED}/sum_over.h",
        "_opsmith/planner/plan.py",
        {},
        tuple(
            f"{DERIVED}/{name}.h"
            for name in "axes grid long_sums loop memory sum_over sums".split()
        ),
    ),
    Release(PLAN_ROWS, "_opsmith/tools/read_probes.py", {}, (PLAN_ROWS,)),
]


def git(*arguments: str) -> str:
    return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, text=True).stdout


def record_before(release: Release) -> Any:
    """The last .copier-answers.yml from before the update that brought a release."""
    added = git("log", "--diff-filter=A", "--format=%H", "--", release.added).split()
    commit = f"{added[0]}^" if added else "HEAD"
    return importlib.import_module("yaml").safe_load(git("show", f"{commit}:./.copier-answers.yml"))


def successor(release: Release, path: str) -> Path | None:
    for old, new in release.moved.items():
        if path.startswith(old) or (path.startswith("src/") and f"/{old}" in path):
            return ROOT / path.replace(old, new, 1)
    return None


def migrate(release: Release) -> None:
    need("copier>=9.19.1")
    from template import render
    from transaction import Transaction, content, merge, roll_back

    roll_back()
    if not (origin := record_before(release)):
        sys.exit("Git does not have this repo as it was before the update.")
    with tempfile.TemporaryDirectory() as scratch:
        rendered = render(origin, origin, Path(scratch))
    change, notes = Transaction(), []
    for path, before in rendered.items():
        own, target = content(ROOT / path), successor(release, path)
        if own is None or not (target or path in release.dropped):
            continue
        change.files[path] = None
        if own.replace(b"\r\n", b"\n") == before:
            continue
        place, text = f"kept/{path}", own
        if target and target.exists():
            merged, is_clean = merge(own, before, target.read_bytes())
            if is_clean:
                place, text = str(target.relative_to(ROOT)), merged
        change.files[place] = text
        notes.append(
            f"Your edit to {path} is now in {place}."
            + " That file is not used: carry over what you still need." * place.startswith("kept/")
        )
    change.commit()
    print("\n".join(["Removed the generated files that the update replaced.", *notes]))


if __name__ == "__main__":
    try:
        for release in RELEASES:
            if (ROOT / release.witness).exists():
                migrate(release)
    except (OSError, SystemExit) as error:  # the old files do not stand in a build's way
        print(f"The generated files from before the update stay for now. {error}", file=sys.stderr)
