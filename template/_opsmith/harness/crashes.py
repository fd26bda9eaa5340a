"""Names the call in progress if the process dies.

Python runs nothing after a segfault. So a second process is told of each call, and prints the last
one if the pipe closes with no goodbye.
"""

import contextlib
import subprocess
import sys

WATCHER = """
import sys
last = ""
for line in sys.stdin:
    if line == "goodbye\\n":
        sys.exit()
    last = line.strip()
if last:
    print("", "The process crashed.", *last.split("\\t"), sep="\\n", file=sys.stderr)
"""

_notes = {}
_pipes = []


@contextlib.contextmanager
def watched():
    command = [sys.executable, "-I", "-S", "-c", WATCHER]
    # In a session of its own, so that Ctrl-C does not reach it.
    options = {"stdin": subprocess.PIPE, "text": True, "bufsize": 1, "start_new_session": True}
    with subprocess.Popen(command, **options) as watcher:
        _pipes.append(watcher.stdin)
        try:
            yield
        finally:
            print("goodbye", file=_pipes.pop())


def notes():
    return [f"{label}: {text}" for label, text in _notes.items()]


def _note(label, text, outdated=()):
    for key in outdated:
        _notes.pop(key, None)
    _notes[label] = text
    for pipe in _pipes:
        print("\t".join(notes()), file=pipe)


def note_test(name):
    _note("test", name, outdated=["case", "call"])


def note_case(text):
    _note("case", text, outdated=["call"])


def note_call(text):
    _note("call", text)
