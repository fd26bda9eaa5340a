"""Installs this repo in editable mode, and shows only what matters of pip's output."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LOG = ROOT / "build/log.txt"
INSTALL = ["pip", "install", "--verbose", "--no-build-isolation", "--no-deps", "--editable", "."]

# A compiler's messages follow the command that failed, which is one very long line.
ERROR = r"FAILED: [^\n]*\n[^\n]*\n(.*?)^ *(?:\[\d+/\d+\]|ninja: )|(CMake Error.*?)^ *-- Configuring"
NOTE = r"(CUDA architectures.*|Building for the CPU only.*\n.*|.*[\d)]: warning.*)"

if __name__ == "__main__":
    LOG.parent.mkdir(exist_ok=True)
    print(f"Building. The whole output goes to {LOG.relative_to(ROOT)}.", flush=True)
    with LOG.open("w") as file:
        failed = subprocess.call(
            [sys.executable, "-m", *INSTALL], cwd=ROOT, stdout=file, stderr=file
        )
    log = LOG.read_text(errors="replace")
    if failed:
        error = re.search(ERROR, log, re.DOTALL | re.MULTILINE)
        sys.exit((error[1] or error[2]).rstrip() if error else log)
    for note in re.findall(NOTE, log):
        print(note)
