import collections

import pytest
import torch

pytest.register_assert_rewrite("harness")

from harness.compare import Mismatch  # noqa: E402
from harness.subject import load_subject  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--require-cuda", action="store_true", help="fail, not skip, without a GPU")
    parser.addoption("--huge", action="store_true", help="also test past 2^31 elements, on the GPU")


def pytest_generate_tests(metafunc):
    if (
        metafunc.cls is not None
        and load_subject(metafunc.cls.package, metafunc.cls.name).has_fast_path
    ):
        metafunc.parametrize("fast_paths", ["1", "0"], ids=["fast", "derived"], indirect=True)
    if "dtype" in metafunc.fixturenames and metafunc.cls is not None:
        dtypes = load_subject(metafunc.cls.package, metafunc.cls.name).op.dtypes
        metafunc.parametrize("dtype", dtypes, ids=lambda dtype: str(dtype).removeprefix("torch."))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """A mismatch says all that there is to say, so it needs no traceback."""
    try:
        return (yield)
    except Mismatch as mismatch:
        message = str(mismatch)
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
    if not request.config.getoption("--huge"):
        pytest.skip("run with --huge")
    yield request.getfixturevalue("cuda")
    torch.cuda.empty_cache()


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return request.getfixturevalue("cuda") if request.param == "cuda" else "cpu"
