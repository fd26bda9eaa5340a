"""Usage: python -m planner <op> <folder> <device>...

Writes to the folder a source file for each device, `plan.h` for the glue, `plan.json` for the
benchmark, and `plan.d`, which lists the files that were read.
"""

import json
import re
import sys
from pathlib import Path

from .plan import plan_files

ROOT = Path(__file__).resolve().parents[2]


def main(op: str, folder: Path, devices: list[str]) -> None:
    sys.setrecursionlimit(10_000)
    read = [ROOT / "_opsmith/csrc/glue" / op / "declaration.json"]
    files = plan_files(json.loads(read[0].read_bytes()), ROOT, devices, read)
    read += sorted(Path(__file__).parent.glob("*.py"))
    target, *sources = (re.sub("([ #])", r"\\\1", str(x)) for x in (folder / "plan.json", *read))
    files["plan.d"] = f"{target}: {' '.join(sources)}\n"
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        path = folder / name
        # A source that keeps its date is not compiled again.
        if name == "plan.json" or not path.exists() or path.read_text(encoding="utf-8") != text:
            path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
