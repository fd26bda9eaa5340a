"""Tells clangd how to read the files under ops/, which the build only ever includes."""

import json
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from repo import ROOT, read_record

# The build's other options are g++'s or nvcc's own, and clang would report them.
SHARED_OPTIONS = ("-I", "-D", "-std=")


def shared_options(command: str) -> Iterator[str]:
    words = iter(shlex.split(command))
    for word in words:
        if word == "-isystem":
            yield from (word, next(words))
        elif word.startswith(SHARED_OPTIONS):
            yield word


def write_compile_commands(objects: Path, folder: Path) -> None:
    """Writes compile_commands.json into `folder`, from the one that CMake left in `objects`."""
    if not (objects / "compile_commands.json").exists():
        return
    compiled = json.loads((objects / "compile_commands.json").read_bytes())
    commands = {Path(entry["file"]): entry["command"] for entry in compiled}
    entries: list[dict[str, Any]] = []
    for op in read_record()["ops"]:
        glue = ROOT / "_opsmith/csrc/glue" / op
        for path in [*(ROOT / "ops" / op).glob("*.h"), *(ROOT / "ops" / op).glob("*.cpp")]:
            command = commands.get(glue / path.name, commands[glue / "cpu.cpp"])
            arguments = [shlex.split(command)[0], *shared_options(command)]
            if path.suffix == ".h":
                arguments += ["-x", "c++-header"]
            if path.name == "kernel.h":
                arguments += ["-include", str(ROOT / "_opsmith/csrc/opsmith/editor.h")]
            entry = {
                "directory": str(ROOT),
                "file": str(path),
                "arguments": [*arguments, str(path)],
            }
            entries.append(entry)
    (folder / "compile_commands.json").write_text(json.dumps(entries, indent=2))
