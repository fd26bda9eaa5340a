"""Applies a change to answers.yml. Run it with `make regen`.

It renders the template twice, at the version that this repo has: with the old answers and with the
new. The difference is merged into the repo. Unlike `copier update` this needs no commit, and an
answer that is removed goes back to its default.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import copier
import yaml

ROOT = Path(__file__).resolve().parents[1]
Answers = dict[str, Any]


def read(path: Path) -> Answers:
    answers = yaml.safe_load(path.read_bytes())
    if not isinstance(answers, dict):
        raise ValueError(f"{path.name} should be a mapping of answers")
    return answers


def render(stored: Answers, answers: Answers, folder: Path) -> Answers:
    """Returns the answers in full."""
    data = {key: value for key, value in answers.items() if not str(key).startswith("_")}
    version = stored.get("_commit")
    copier.run_copy(stored["_src_path"], folder, data, vcs_ref=version, defaults=True, quiet=True)
    return read(folder / ".copier-answers.yml")


def renames(old: Answers, new: Answers) -> Iterator[tuple[str, str]]:
    """Folders that follow a new name. A further op counts as renamed if its answers are equal."""
    yield f"src/{old['package_name'].strip()}", f"src/{new['package_name'].strip()}"
    before, after = ({a["op_name"].strip(): "first", **(a["more_ops"] or {})} for a in (old, new))
    for name in before.keys() - after.keys():
        twins = [other for other in after.keys() - before.keys() if after[other] == before[name]]
        if len(twins) == 1:
            yield f"ops/{name}", f"ops/{twins[0]}"


def is_the_users(path: Path) -> bool:
    return path.parts[0] in ("ops", "answers.yml") or (
        path.match("src/*/__init__.py") and len(path.parts) == 3
    )


def content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def merge(path: Path, old: Path, new: Path) -> bool:
    """Brings one file from its old rendering to its new. Returns false on a conflict."""
    own = ROOT / path
    before, after, current = content(old / path), content(new / path), content(own)
    if is_the_users(path):
        before, after = None, after if current is None else None
    if after in (before, current):
        return True
    if after is None and current != before:
        print(f"kept {path}: it is no longer generated, but you changed it")
    elif after is None:
        own.unlink()
        while not any((own := own.parent).iterdir()):
            own.rmdir()
    elif current in (before, None):
        own.parent.mkdir(parents=True, exist_ok=True)
        own.write_bytes(after)
    else:
        (old / path).parent.mkdir(parents=True, exist_ok=True)
        (old / path).touch()
        labels = ["-L", "yours", "-L", "before", "-L", "regenerated"]
        return subprocess.call(["git", "merge-file", *labels, own, old / path, new / path]) == 0
    return True


def regenerate(old: Path, new: Path) -> list[Path]:
    """Returns the files that have conflicts."""
    stored = read(ROOT / ".copier-answers.yml")
    answers = render(stored, {"format": stored["format"], **read(ROOT / "answers.yml")}, new)
    render(stored, stored, old)
    for source, target in renames(stored, answers):
        if (ROOT / source).exists() and not (ROOT / target).exists():
            print(f"moved {source} to {target}")
            for root in (ROOT, old):
                (root / source).rename(root / target)
    paths = {p.relative_to(root) for root in (old, new) for p in root.rglob("*") if p.is_file()}
    return [path for path in sorted(paths) if not merge(path, old, new)]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        try:
            conflicts = regenerate(Path(scratch, "old"), Path(scratch, "new"))
        except Exception as error:  # Copier raises many types, and each message says what is wrong
            sys.exit(str(error))
    if conflicts:
        sys.exit(f"Settle the conflicts marked in: {', '.join(map(str, conflicts))}")
    print("The glue is up to date. Bring the files in ops/ in line with it, and run `make test`.")
