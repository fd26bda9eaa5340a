"""Renders the template that this repo came from, at a version that this repo has had."""

import os
import sys
from pathlib import Path

import copier

from answers import Answers

Files = dict[str, bytes]
VARIABLE = "OPSMITH_TEMPLATE"


def render(origin: Answers, answers: Answers, folder: Path) -> Files:
    """`origin` is the content of a .copier-answers.yml. Returns each file under its path."""
    source, version = os.environ.get(VARIABLE) or origin["_src_path"], origin.get("_commit")
    advice = f"Set {VARIABLE} to a clone of Opsmith, or to its git URL."
    if ":" not in source and not Path(source).expanduser().exists():
        sys.exit(f"The template is not at {source}. {advice}")
    data = {key: value for key, value in answers.items() if not key.startswith("_")}
    try:
        copier.run_copy(source, folder, data, vcs_ref=version, defaults=True, quiet=True)
    except Exception as error:  # Copier raises many types
        if version and str(version) in str(error):
            sys.exit(
                f"The template at {source} has no commit {version}. Pull it, or set {VARIABLE} to "
                "a clone that has. If none has, name a near one as _commit in .copier-answers.yml."
            )
        if isinstance(error, OSError) and "git" in str(error):
            sys.exit(f"The template cannot be fetched from {source}. {advice}")
        sys.exit(str(error))
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def is_the_users(path: str) -> bool:
    parts = Path(path).parts
    return parts[0] in ("ops", "answers.yml") or (parts[0], *parts[2:]) == ("src", "__init__.py")
