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
from typing import Any

from install import need
from repo import ROOT

# While this is there, an update has left files behind.
WITNESS = ROOT / "tools/rendered.json"
# Each old folder, and where its files are now. copier.yml lists the same folders.
MOVED = {
    "benchmarks/": "_opsmith/benchmarks/",
    "cmake/": "_opsmith/cmake/",
    "csrc/ops/": "_opsmith/csrc/glue/",
    "csrc/opsmith/": "_opsmith/csrc/opsmith/",
    "_runtime/": "_opsmith/",
    "tests/harness/": "_opsmith/harness/",
    "tools/": "_opsmith/tools/",
}


def git(*arguments: str) -> str:
    return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, text=True).stdout


def record_before_update() -> Any:
    """The last .copier-answers.yml of the old layout: the one from before _opsmith/ was added."""
    added = git("log", "--diff-filter=A", "--format=%H", "--", "_opsmith/rendered.json").split()
    commit = f"{added[0]}^" if added else "HEAD"
    return importlib.import_module("yaml").safe_load(git("show", f"{commit}:./.copier-answers.yml"))


def successor(path: str) -> Path | None:
    for old, new in MOVED.items():
        if path.startswith(old) or (path.startswith("src/") and f"/{old}" in path):
            return ROOT / path.replace(old, new, 1)
    return None


def migrate() -> None:
    need("copier>=9.19.1")
    from template import render
    from transaction import Transaction, content, merge, roll_back

    roll_back()
    if not (origin := record_before_update()):
        sys.exit("Git does not have this repo as it was before the update.")
    with tempfile.TemporaryDirectory() as scratch:
        rendered = render(origin, origin, Path(scratch))
    change, notes = Transaction(), []
    for path, before in rendered.items():
        own, target = content(ROOT / path), successor(path)
        if own is None or target is None:
            continue
        change.files[path] = None
        if own.replace(b"\r\n", b"\n") == before:
            continue
        merged, is_clean = (
            merge(own, before, target.read_bytes()) if target.exists() else (own, False)
        )
        place = str(target.relative_to(ROOT)) if is_clean else f"kept/{path}"
        change.files[place] = merged if is_clean else own
        notes.append(
            f"Your edit to {path} is now in {place}."
            + ("" if is_clean else " That file is not used: carry over what you still need.")
        )
    change.commit()
    print("\n".join(["Removed the generated files that the update replaced.", *notes]))


if __name__ == "__main__" and WITNESS.exists():
    try:
        migrate()
    except (OSError, SystemExit) as error:  # the old files do not stand in a build's way
        print(f"The generated files from before the update stay for now. {error}", file=sys.stderr)
