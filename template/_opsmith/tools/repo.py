"""Where things are in this repo, and what its last rendering recorded."""

import json
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
RECORD = Path("_opsmith/rendered.json")
# It exists only while `make regen` writes, or after one was stopped.
JOURNAL = ROOT / ".regen"


def read_record(root: Path = ROOT) -> dict[str, Any]:
    """The `package`, its `ops`, their `answers`, and the `defaults` of answers left out."""
    record: dict[str, Any] = json.loads((root / RECORD).read_bytes())
    return record
