"""Builds the libraries of an editable install, in build/. `make build` and every import run it.

A build is current while the files that went into it have the same content. Dates do not count,
since a file that is put back with `mv` or `cp -p` has an old one.

With --import it compiles only if a file has changed, and then with the compilers of the last
build: a notebook seldom has the variables that the shell had.
"""

import fcntl
import hashlib
import importlib.util
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import toolchain
from diagnose import summarise
from editor import write_compile_commands
from repo import BUILD, JOURNAL, RECORD, ROOT

OBJECTS = BUILD / "objects"
SITE = BUILD / "site"  # the package's library.py loads from here
TOOLS = BUILD / "tools"
STATE = BUILD / "state.json"
LOG = BUILD / "log.txt"
ARGUMENTS = "arguments"  # among the settings, those that CMake gets as they are

SOURCES = ["CMakeLists.txt", "answers.yml", str(RECORD), "_opsmith/cmake/*", "ops/*/derivatives.py"]
SOURCES += ["_opsmith/planner/*.py", "_opsmith/csrc/glue/*/*.json", "_opsmith/csrc/**/*.cmake"]
SOURCES += ["*.cmake", "cmake/**/*.cmake", "ops/**/*.cmake"]
SOURCES += [
    f"{folder}/**/*.{suffix}"
    for folder in ("ops", "_opsmith/csrc")
    for suffix in ("h", "cuh", "cpp", "cu")
]


@dataclass
class State:
    """The last attempt to build. Paths inside the repo are relative, so that it can move."""

    root: str = ""
    compilers: toolchain.Settings = field(default_factory=dict)
    torch: toolchain.Settings = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)
    succeeded: bool = False

    @classmethod
    def read(cls) -> "State":
        return cls(**json.loads(STATE.read_bytes())) if STATE.exists() else cls()

    def write(self) -> None:
        draft = STATE.with_suffix(".draft")
        draft.write_text(json.dumps(asdict(self)))
        draft.replace(STATE)

    def changes(self) -> dict[str, str]:
        """Each file that is new, changed or gone, with its digest now."""
        found = (path for pattern in SOURCES for path in ROOT.glob(pattern))
        now = digests({*map(name_of, found), *self.digests})
        return {name: digest for name, digest in now.items() if self.digests.get(name) != digest}

    def is_current(self) -> bool:
        tied_to_torch = any(SITE.glob("*/_torch_version.txt"))
        key = "OPSMITH_TORCH_VERSION"
        return (
            self.succeeded
            and any(SITE.glob("*/_cpu.so"))
            and not (JOURNAL.exists() or self.changes())
            and not (tied_to_torch and self.torch[key] != toolchain.find_torch()[key])
        )


def name_of(path: Path) -> str:
    path = Path(os.path.normpath(path))
    return str(path.relative_to(ROOT) if path.is_relative_to(ROOT) else path)


def digests(names: Iterable[str]) -> dict[str, str]:
    return {
        name: hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""
        for name in names
        for path in [ROOT / name]
    }


def find_tool(name: str, attribute: str) -> Path:
    """In its Python package, whose `attribute` names the folder, or else on PATH."""
    folder = importlib.util.find_spec(name) and getattr(importlib.import_module(name), attribute)
    if not (path := shutil.which(name, path=folder or None)):
        sys.exit(f"The build needs {name}. Run `make build` in {ROOT}.")
    return Path(path)


def keep_build_tools() -> None:
    """pip and uv delete the environment that they build in, so later builds need copies."""
    if (TOOLS / "bin/cmake").exists() and (TOOLS / "bin/ninja").exists():
        return
    draft = TOOLS.with_suffix(".draft")
    for folder in (TOOLS, draft):
        shutil.rmtree(folder, ignore_errors=True)
    unused = shutil.ignore_patterns("cpack", "ctest", "doc", "Help", "__pycache__")
    cmake, ninja = find_tool("cmake", "CMAKE_BIN_DIR"), find_tool("ninja", "BIN_DIR")
    if importlib.util.find_spec("cmake"):
        shutil.copytree(cmake.parents[1], draft, ignore=unused)
    else:  # the system's, which stays where it is
        (draft / "bin").mkdir(parents=True)
        (draft / "bin/cmake").symlink_to(cmake)
    keep = shutil.copy if importlib.util.find_spec("ninja") else os.symlink
    keep(ninja, draft / "bin/ninja")
    yaml = importlib.import_module("yaml")
    shutil.copytree(yaml.__path__[0], draft / "python/yaml", ignore=unused)
    draft.rename(TOOLS)


def includes() -> dict[Path, set[str]]:
    """The files that each object was compiled from, but for the toolchain's and CMake's own."""
    if not (OBJECTS / "build.ninja").exists():
        return {}
    system = (OBJECTS / "system_folders.txt").read_text().split(";")
    prefixes = tuple(f"{os.path.realpath(folder)}/" for folder in [*system, str(OBJECTS)] if folder)
    listing = toolchain.run(TOOLS / "bin/ninja", "-C", OBJECTS, "-t", "deps").stdout
    paths = set(re.findall(r"^    (.*)", listing, re.MULTILINE))
    own = {p for p in paths if not os.path.realpath(OBJECTS / p).startswith(prefixes)}
    return {
        OBJECTS / target: {name_of(OBJECTS / p) for p in own.intersection(lines.split("\n    "))}
        for target, lines in re.findall(r"^(\S.*?): #deps.*((?:\n    .*)*)", listing, re.MULTILINE)
    }


def run_cmake(settings: toolchain.Settings) -> bool:
    defines = {**settings, "CMAKE_MAKE_PROGRAM": str(TOOLS / "bin/ninja")}
    defines["Python_EXECUTABLE"] = sys.executable  # as scikit-build-core sets it
    arguments = shlex.split(defines.pop(ARGUMENTS))
    arguments += [f"-D{name}={value}" for name, value in defines.items()]
    steps: list[list[str | Path]] = [
        ["-S", ROOT, "-B", OBJECTS, "-G", "Ninja", *arguments],
        ["--build", OBJECTS],
        ["--install", OBJECTS, "--prefix", SITE],
    ]
    shutil.rmtree(SITE, ignore_errors=True)  # or a file that the user deleted would stay in it
    with LOG.open("w") as log:
        return not any(
            subprocess.call([TOOLS / "bin/cmake", *step], stdout=log, stderr=log) for step in steps
        )


def build(state: State, compilers: toolchain.Settings) -> None:
    torch = toolchain.find_torch()
    if (state.root, state.compilers, state.torch) != (str(ROOT), compilers, torch):
        toolchain.try_compilers(compilers)
        shutil.rmtree(OBJECTS, ignore_errors=True)
        state = State(str(ROOT), compilers, torch)
    # Digests are taken first, so that an edit during the build is seen by the next one.
    changes = state.changes()
    for target, sources in includes().items():
        if sources & changes.keys():
            target.unlink(missing_ok=True)
    state.digests |= changes
    state.succeeded = False
    state.write()

    print(f"Building. The whole output goes to {name_of(LOG)}.", flush=True)
    state.succeeded = run_cmake(compilers | torch)
    state.digests |= digests(set().union(*includes().values()) - state.digests.keys())
    state.write()
    write_compile_commands(OBJECTS, BUILD)
    log = LOG.read_text(errors="replace")
    if not state.succeeded:
        sys.exit(summarise(log))
    for warning in dict.fromkeys(re.findall(r".*[\d)]: warning.*", log)):
        print(warning)


def cmake_options(config: dict[str, Any]) -> toolchain.Settings:
    """What the user has set for scikit-build-core, so that this build is the same as a wheel's."""
    reader = importlib.import_module("scikit_build_core.settings.skbuild_read_settings")
    cmake = reader.SettingsReader.from_file(
        ROOT / "pyproject.toml", config, state="editable"
    ).settings.cmake
    arguments = [*cmake.args, *shlex.split(os.environ.get("CMAKE_ARGS", ""))]
    defines = {name: str(value) for name, value in cmake.define.items()}
    return {"CMAKE_BUILD_TYPE": cmake.build_type, **defines, ARGUMENTS: shlex.join(arguments)}


def update(importing: bool = False, config: dict[str, Any] | None = None) -> None:
    if importing and State.read().is_current():
        return
    if importing and not STATE.exists():
        sys.exit(f"It is not built. Run `make build` in {ROOT}.")
    try:
        BUILD.mkdir(exist_ok=True)
        lock = (BUILD / "lock").open("w")
    except OSError as error:
        sys.exit(
            f"It needs building, and {BUILD} is not writable ({error.strerror}). "
            f"Have its owner run `make build` in {ROOT}, or install a copy with `pip install`."
        )
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # the processes of one job all import at once
        keep_build_tools()
        sys.path.append(str(TOOLS / "python"))
        importlib.import_module("check_glue").check()
        state = State.read()
        if not importing:
            build(state, toolchain.find_compilers() | cmake_options(config or {}))
        elif not state.is_current():
            build(state, state.compilers)


if __name__ == "__main__":
    update(importing="--import" in sys.argv)
