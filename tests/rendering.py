"""Renders and builds repos from the working tree."""

import functools
import os
import shutil
import site
import subprocess
import sys
from pathlib import Path

import yaml

import limits_repo
import maths_table
import planned_repo

ROOT = Path(__file__).resolve().parents[1]
EXAMPLES = sorted(path.parent.name for path in ROOT.glob("examples/*/answers.yml"))
MATRICES = sorted(path.parent.name for path in ROOT.glob("tests/repos/*/answers.yml"))
# These test the harness, and their kernels use nothing on CUDA that others do not.
FOR_THE_HARNESS = ["structured", "victims"]
# Repos whose files are computed.
WRITTEN = {"limits": limits_repo.files, "maths": maths_table.files, "planned": planned_repo.files}
TOOLS = Path(sys.executable).parent


def run(*command, cwd=None, **variables):
    """Returns the output of a command that must succeed. It is built for one architecture."""
    environment = {"TORCH_CUDA_ARCH_LIST": "9.0", **os.environ, **variables}
    for inherited in ("ARGS", "MAKEFLAGS", "MAKELEVEL"):  # from the `make` that runs these tests
        environment.pop(inherited, None)
    environment["PATH"] = variables.get("PATH", f"{TOOLS}{os.pathsep}{os.environ['PATH']}")
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=environment,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    assert done.returncode == 0, done.stdout[-8000:]
    return done.stdout


def copy_template(target):
    """The template as it is now, outside git, where Copier would take the last commit."""
    for folder in ("docs", "macros", "template"):
        shutil.copytree(ROOT / folder, target / folder)
    shutil.copy(ROOT / "copier.yml", target)
    return target


def render(template, target, answers):
    import copier  # a machine that only runs built repos needs none

    copier.run_copy(str(template), target, answers, defaults=True, overwrite=True, quiet=True)
    return target


def render_named(template, target, name):
    """An example, a repo under tests/repos, or a computed one."""
    if name in WRITTEN:
        answers, sources = WRITTEN[name]()
        for path, text in sources.items():
            (target / path).parent.mkdir(parents=True, exist_ok=True)
            (target / path).write_text(text)
    else:
        shutil.copytree(ROOT / ("examples" if name in EXAMPLES else "tests/repos") / name, target)
        answers = yaml.safe_load((target / "answers.yml").read_bytes())
    return render(template, target, answers)


def build(repo, **variables):
    """Builds a repo in place, and returns the log. Its package then imports from src/."""
    run(sys.executable, "_opsmith/tools/editable.py", cwd=repo, **variables)
    return (repo / "build/log.txt").read_text()


@functools.cache
def macros(name):
    """A file of macros, under the settings that Copier gives it."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(ROOT),
        extensions=["jinja2_ansible_filters.AnsibleCoreFiltersExtension"],
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    return environment.get_template(f"macros/{name}.jinja").module


def environment_with_torch(folder):
    """The PATH of a new virtual environment that borrows this one's packages."""
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    return os.pathsep.join([str(folder / "bin"), str(TOOLS), os.environ["PATH"]])


def script(path, text):
    """A stand-in for a program."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def snapshot(repo, pattern="**/*"):
    files = (path for path in repo.glob(pattern) if path.is_file())
    return {p.relative_to(repo): p.read_bytes() for p in files if "__pycache__" not in p.parts}


def commit(folder):
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["add", "--all"], ["commit", "--message", "Save"]):
        run(*git, *command, cwd=folder)
    return folder


def append(path, text):
    path.write_text(path.read_text() + text)


def replace(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
