"""A generated repo's benchmark: what it checks, and what it reports."""

import json
import shutil
import sys

import pytest

from rendering import append, replace, run

CASE = "{'x': (2, 3, 64, 64), 'alpha': (3, 1, 1)}"


@pytest.fixture
def repo(built, tmp_path):
    return shutil.copytree(
        built("snake"), tmp_path / "snake", ignore=shutil.ignore_patterns("build")
    )


def bench(repo, device, *options):
    options = ["--device", device, "--cases", CASE, "--dtypes", "float32", *options]
    return run(sys.executable, "_opsmith/benchmarks/run.py", *options, cwd=repo, PYTHONPATH="src:_opsmith")


def test_it_reports_each_layout_and_peer(repo, device):
    append(repo / "ops/snake/reference.py", "PEERS = {'twin': reference}\n")
    layouts = ["NCHW", "NHWC", "transposed", "sliced", "mixed", "sum"]
    assert "of copy_" in bench(repo, device, "--layouts", *layouts, "--peers", "module", "twin")
    calls = json.loads((repo / "build/bench/results.json").read_bytes())["calls"]
    assert [call["layout"] for call in calls] == layouts
    for call in calls:
        assert list(call["ms"]["both"]) == ["op", "module", "twin"]
        # The output and the gradient of x, and next to nothing for that of alpha.
        tensors = call["peak_mib"]["op"] * 2**20 / (2 * 3 * 64 * 64 * 4)
        assert 2 <= tensors < 2.1 < call["peak_mib"]["twin"] / call["peak_mib"]["op"] * 2
    assert "twin</text>" in (repo / "build/bench/chart.svg").read_text()


def test_a_case_that_fits_no_op_is_named(repo):
    with pytest.raises(AssertionError, match=r"--cases: no op has .* of \{'D': 3\}"):
        bench(repo, "cpu", "--cases", "{'D': 3}")


def test_a_result_that_is_wrong_only_at_the_timed_size_stops_it(repo, device):
    replace(repo / "ops/snake/reference.py", "return x +", "return x * (1 + (x.shape[-1] == 64)) +")
    with pytest.raises(AssertionError, match=r"op is off by 0\.\d+ of the reference"):
        bench(repo, device, "--peers")
    assert not (repo / "build/bench/results.json").exists()
