"""Changes several files of the repo as one: all of them, or none.

First a journal is written, with each file's content before and after. Then each file is replaced
by a rename, so none is ever half written. Removing the journal is what completes the change. If
that is not reached, roll_back() undoes the rest: at once after an error, and on the next run after
a kill.
"""

import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from repo import JOURNAL, ROOT

PLAN = JOURNAL / "plan.json"


def content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def merge(own: bytes, base: bytes, other: bytes) -> tuple[bytes, bool]:
    """`own` with the change from `base` to `other`, and whether that had no conflicts."""
    if own.count(b"\r\n") > own.count(b"\n") / 2:  # an editor or git has changed the line ends
        base, other = (
            text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n") for text in (base, other)
        )
    with tempfile.TemporaryDirectory() as folder:
        sides = {"yours": own, "before": base, "regenerated": other}
        for name, text in sides.items():
            Path(folder, name).write_bytes(text)
        done = subprocess.run(["git", "merge-file", "-p", *sides], cwd=folder, capture_output=True)
    if not 0 <= done.returncode < 128:  # below that, it counts the conflicts
        raise OSError(f"git merge-file failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout, done.returncode == 0


def _write(path: Path, data: bytes) -> None:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _put(source: Path, target: Path) -> None:
    """Moves `source` onto `target`. If there is no source, the target is removed."""
    if source.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        source.replace(target.resolve())
    else:
        target.unlink(missing_ok=True)


def has_files(path: Path) -> bool:
    """Python's caches do not count."""
    found = (each for each in path.rglob("*") if "__pycache__" not in each.parts)
    return path.is_file() or any(not each.is_dir() for each in found)


def prune(folder: Path) -> None:
    """Removes a folder, and those above it, while they have no files."""
    while folder != ROOT and not has_files(folder):
        shutil.rmtree(folder, ignore_errors=True)
        folder = folder.parent


@dataclass
class Transaction:
    # Folders and files to rename first. The paths in `files` are those after that.
    moves: list[tuple[str, str]] = field(default_factory=list)
    files: dict[str, bytes | None] = field(default_factory=dict)  # None deletes

    def present_place(self, path: str) -> Path:
        """Where the file that will be at `path` is now."""
        for source, target in self.moves:
            if Path(path).is_relative_to(target):
                return ROOT / source / Path(path).relative_to(target)
        return ROOT / path

    def commit(self) -> None:
        if not (self.moves or self.files):
            return
        try:
            self._write_journal()
            for source, target in self.moves:
                prune(ROOT / target)
                (ROOT / source).rename(ROOT / target)
            for number, path in enumerate(self.files):
                _put(JOURNAL / f"{number}.new", ROOT / path)
            PLAN.unlink()
        except BaseException:
            roll_back()
            raise
        shutil.rmtree(JOURNAL, ignore_errors=True)
        for path in self.files:
            prune((ROOT / path).parent)

    def _write_journal(self) -> None:
        JOURNAL.mkdir()
        for number, (path, after) in enumerate(self.files.items()):
            own = self.present_place(path)
            copies = {"before": content(own), "after": after, "new": after}
            for suffix, data in copies.items():
                if data is not None:
                    _write(JOURNAL / f"{number}.{suffix}", data)
                    if own.is_file():
                        shutil.copymode(own, JOURNAL / f"{number}.{suffix}")
        _write(JOURNAL / "draft", json.dumps([self.moves, list(self.files)]).encode())
        (JOURNAL / "draft").replace(PLAN)


def _undo(number: int, own: Path) -> None:
    saved, written = JOURNAL / f"{number}.before", content(JOURNAL / f"{number}.after")
    was_replaced = not (JOURNAL / f"{number}.new").exists() and (
        written is not None or not own.exists()
    )
    if not was_replaced:
        return
    current = content(own)
    if current == written:
        _put(saved, own)
    elif current is not None and written is not None and saved.exists():
        # The user has edited it since a kill, and keeps that edit.
        _write(JOURNAL / "draft", merge(current, written, saved.read_bytes())[0])
        _put(JOURNAL / "draft", own)
    # From here on, a second roll back finds the file not yet replaced.
    (JOURNAL / f"{number}.new").touch()


def roll_back() -> None:
    """Undoes a change that did not complete, if there is one. It may itself be stopped."""
    if PLAN.exists():
        moves, paths = json.loads(PLAN.read_bytes())
        # Files are touched only after every move.
        if not any((ROOT / source).exists() for source, _ in moves):
            for number, path in enumerate(paths):
                _undo(number, ROOT / path)
        for source, target in moves:
            if not (ROOT / source).exists():
                (ROOT / target).rename(ROOT / source)
        for path in paths:
            prune((ROOT / path).parent)
        PLAN.unlink()
    shutil.rmtree(JOURNAL, ignore_errors=True)
