"""Options, fixtures and reports for the generated tests."""

import collections
import contextlib
from typing import NamedTuple

import pytest
import torch

from . import crashes
from .diagnose import Mismatch
from .subject import load_subject
from .variants import name_of, variants_of

pytest.register_assert_rewrite("harness.huge", "harness.integration", "harness.kernels")


class Huge(NamedTuple):
    device: str
    elements: int


def pytest_addoption(parser):
    parser.addoption("--require-cuda", action="store_true", help="fail, not skip, without a GPU")
    parser.addoption("--huge", action="store_true", help="also test past 2^31 elements, on the GPU")
    parser.addoption(
        "--huge-on-cpu",
        type=int,
        metavar="ELEMENTS",
        help="run the tests of --huge on the CPU instead, past this many elements",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "tracing: runs torch.compile or torch.export, so is slow")
    stack = contextlib.ExitStack()
    stack.enter_context(crashes.watched())
    config.add_cleanup(stack.close)


def pytest_runtest_logstart(nodeid):
    crashes.note_test(nodeid)


def pytest_generate_tests(metafunc):
    if (
        metafunc.cls is not None
        and load_subject(metafunc.cls.package, metafunc.cls.name).has_fast_path
    ):
        metafunc.parametrize("fast_paths", ["1", "0"], ids=["fast", "derived"], indirect=True)
    if "dtype" in metafunc.fixturenames and metafunc.cls is not None:
        dtypes = load_subject(metafunc.cls.package, metafunc.cls.name).op.dtypes
        metafunc.parametrize("dtype", dtypes, ids=lambda dtype: str(dtype).removeprefix("torch."))
    if "variant" in metafunc.fixturenames and hasattr(metafunc.cls, "test_variant"):
        subject = load_subject(metafunc.cls.package, metafunc.cls.name)
        metafunc.parametrize("variant", [{}, *variants_of(subject)], ids=name_of)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """A mismatch says all that there is to say, so it needs no traceback. Others name the call."""
    try:
        return (yield)
    except Mismatch as mismatch:
        message = str(mismatch)
    except Exception:
        item.add_report_section("call", "notes of the last", "\n".join(crashes.notes()))
        raise
    pytest.fail(message, pytrace=False)


def pytest_terminal_summary(terminalreporter):
    skipped = terminalreporter.stats.get("skipped", [])
    for reason, count in collections.Counter(report.longrepr[2] for report in skipped).items():
        terminalreporter.line(f"{count} skipped: {reason.removeprefix('Skipped: ')}")


@pytest.fixture
def fast_paths(request, monkeypatch):
    monkeypatch.setenv("OPSMITH_FAST_PATHS", getattr(request, "param", "1"))


@pytest.fixture
def subject(request, fast_paths):
    return load_subject(request.cls.package, request.cls.name)


@pytest.fixture
def cuda(request):
    if not torch.cuda.is_available():
        stop = pytest.fail if request.config.getoption("--require-cuda") else pytest.skip
        stop("no GPU is available to this torch")
    # TF32 would put errors of 1e-3 into float32 results.
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield "cuda"


@pytest.fixture
def huge(request):
    if elements := request.config.getoption("--huge-on-cpu"):
        yield Huge("cpu", elements)
        return
    if not request.config.getoption("--huge"):
        pytest.skip("run with --huge")
    yield Huge(request.getfixturevalue("cuda"), 2**31)
    torch.cuda.empty_cache()


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return request.getfixturevalue("cuda") if request.param == "cuda" else "cpu"
