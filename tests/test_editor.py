"""clangd reads a kernel.h without false errors, and completes `op.`."""

import json
import subprocess

import pytest

from rendering import TOOLS


class Clangd:
    """Enough of the Language Server Protocol."""

    def __init__(self, process):
        self.process = process

    def send(self, method, params, **fields):
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **fields})
        self.process.stdin.write(f"Content-Length: {len(body)}\r\n\r\n{body}".encode())
        self.process.stdin.flush()

    def wait_for(self, key, value):
        while True:
            length = int(self.process.stdout.readline().split()[-1])
            self.process.stdout.readline()
            message = json.loads(self.process.stdout.read(length))
            if message.get(key) == value:
                return message


@pytest.fixture
def clangd():
    command = [TOOLS / "clangd", "--background-index=false", "--log=error"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        server = Clangd(process)
        server.send("initialize", {"capabilities": {}}, id=1)
        server.wait_for("id", 1)
        yield server
        process.kill()


@pytest.mark.parametrize(
    ("name", "member"),
    [
        ("swiglu", "gate"),
        ("correlation", "stride2"),
        ("add_one", "input"),
        ("cross_entropy", "log_softmax"),
    ],
)
def test_a_kernel(built, clangd, name, member):
    path = built(name) / "ops" / name / "kernel.h"
    document = {"uri": path.as_uri(), "languageId": "cpp", "text": path.read_text(), "version": 1}
    clangd.send("textDocument/didOpen", {"textDocument": document})
    published = clangd.wait_for("method", "textDocument/publishDiagnostics")
    assert [d["message"] for d in published["params"]["diagnostics"]] == []

    before = path.read_text().partition(f"op.{member}")[0].split("\n")
    position = {"line": len(before) - 1, "character": len(before[-1]) + len("op.")}
    clangd.send("textDocument/completion", {"textDocument": document, "position": position}, id=2)
    assert member in [item["insertText"] for item in clangd.wait_for("id", 2)["result"]["items"]]
