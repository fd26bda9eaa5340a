"""Usage: python -m planner <op> <folder> <device>...

Writes to the folder a source file for each device, `plan.h` for the glue, `plan.json` for the
benchmark, and `plan.d`, which lists the files that were read.
"""

import json
import sys
from pathlib import Path

from .launchers import CPU, CUDA
from .plan import Variant, print_source
from .source import Unreadable, read_tokens
from .syntax import parse

ROOT = Path(__file__).resolve().parents[2]
DEVICES = {"cpu": (CPU, "cpu.cpp"), "cuda": (CUDA, "cuda.cu")}


def write(path: Path, text: str) -> None:
    """A file that keeps its date is not compiled again."""
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        path.write_text(text, encoding="utf-8")


def main(op: str, folder: Path, devices: list[str]) -> None:
    sys.setrecursionlimit(10_000)
    declaration = ROOT / "_opsmith/csrc/glue" / op / "declaration.json"
    answers = json.loads(declaration.read_bytes())
    seen: list[Path] = []
    variants, refusal = [], ""
    try:
        names = parse(read_tokens(ROOT / "ops" / op / "kernel.h", ROOT, seen))
    except Unreadable as error:
        names = {"forward": error}
    for values in [*sorted(answers["variants"], key=len, reverse=True), {}]:
        try:
            variants.append(Variant.read(names, answers, values))
        except Unreadable as error:
            refusal = f"{error.place or 'kernel.h'}: the planner cannot read {error.what}"
    folder.mkdir(parents=True, exist_ok=True)
    for device, file in map(DEVICES.__getitem__, devices):
        write(folder / file, print_source(op, variants, device))
    covers_all = any(not variant.values for variant in variants)
    write(folder / "plan.h", f"#define OPSMITH_IS_PLANNED {str(covers_all).lower()}\n")
    reports = [{"values": v.values, "hints": v.hints(), **v.report} for v in variants]
    (folder / "plan.json").write_text(json.dumps({"refusal": refusal, "variants": reports}, indent=2))
    read = [declaration, *seen, *sorted(Path(__file__).parent.glob("*.py"))]
    escaped = [str(path).replace(" ", "\\ ").replace("#", "\\#") for path in (folder / "plan.json", *read)]
    (folder / "plan.d").write_text(f"{escaped[0]}: {' '.join(escaped[1:])}\n")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
