"""Installs what this environment lacks, with whichever of pip and uv it has."""

import argparse
import importlib.metadata
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from repo import ROOT, read_record


def is_missing(requirement: str) -> bool:
    """A requirement is a name, with `>=` and a release if it has a minimum."""
    name, _, minimum = requirement.partition(">=")
    try:
        installed = importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        return True
    have, need = ([int(n) for n in re.findall(r"\d+", text)] for text in (installed, minimum))
    return have < need


def install(*arguments: str | Path) -> None:
    installer = [sys.executable, "-m", "pip", "install"]
    if not importlib.util.find_spec("pip"):
        if uv := os.environ.get("UV") or shutil.which("uv"):
            installer = [uv, "pip", "install", "--python", sys.executable]
        elif subprocess.call([sys.executable, "-m", "ensurepip"]):
            sys.exit(f"{sys.executable} has no pip, and uv is not on PATH. Install either.")
    if status := subprocess.call([*installer, *arguments]):
        sys.exit(status)


def need(*requirements: str) -> None:
    if missing := list(filter(is_missing, requirements)):
        install(*missing)


def link_this_repo() -> None:
    """The link stands until pyproject.toml, from which it has its metadata, changes."""
    link = Path(sysconfig.get_path("platlib"), f"_{read_record()['package']}_editable.pth")
    if not (
        link.exists()
        and str(ROOT / "src") in link.read_text(encoding="utf-8").splitlines()
        and link.stat().st_ctime >= (ROOT / "pyproject.toml").stat().st_ctime
    ):
        install("--quiet", "--no-build-isolation", "--no-deps", "--editable", ROOT)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("requirements", nargs="*")
    parser.add_argument("--unless", metavar="MODULE", help="do nothing if this can be imported")
    parser.add_argument("--editable", action="store_true", help="install this repo")
    options = parser.parse_args()
    if options.editable:
        link_this_repo()
    elif options.unless is None:
        need(*options.requirements)
    elif not importlib.util.find_spec(options.unless):
        install(*options.requirements)
