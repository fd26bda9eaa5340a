"""Run in a repo whose answers have changed. It fails `make regen` at each of its writes in turn.

After an error the repo must be as it was. After a kill, the next run must give what an undisturbed
one gives, and keep an edit that was made meanwhile. It prints how many writes there were.
"""

import itertools
import os
import sys
from pathlib import Path

from rendering import append, snapshot

sys.path.insert(0, "_opsmith/tools")
import regen
import transaction

ROOT = Path.cwd()
EDIT = "\nAdded after the kill.\n"
renderings, render = {}, regen.render


def render_once(origin, answers, folder):
    if folder.name not in renderings:
        renderings[folder.name] = render(origin, answers, folder)
    return dict(renderings[folder.name])


def attempt(failing_write=0, kill=False):
    """The exit status of a run in a process of its own."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    writes = itertools.count(1)

    def sabotage(event, arguments):
        changes = event in ("os.rename", "os.remove") or (event == "open" and arguments[1] == "w")
        if changes and str(arguments[0]).startswith(str(ROOT)) and next(writes) == failing_write:
            if kill:
                os._exit(9)
            raise OSError("No space left on device")

    sys.addaudithook(sabotage)
    try:
        regen.main()
    except SystemExit:
        os._exit(1)
    os._exit(0)


def restore(files):
    for path, data in snapshot(ROOT).items():
        if files.get(path) != data:
            path.unlink()
            transaction.prune(ROOT / path.parent)
    for path, data in files.items():
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)


if __name__ == "__main__":
    regen.render, os.fsync, regen.print = render_once, int, str
    before = snapshot(ROOT)
    regen.regenerate(Path(sys.argv[1]))
    after, readme = snapshot(ROOT), Path("README.md")
    for write in itertools.count(1):
        restore(before)
        if attempt(write) == 0:
            break
        assert snapshot(ROOT) == before, write
        assert attempt(write, kill=True) == 9
        append(readme, EDIT)
        assert attempt() == 0
        assert snapshot(ROOT) == after | {readme: after[readme] + EDIT.encode()}, write
    print(write)
