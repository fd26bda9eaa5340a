"""A generated repo's benchmark: what it checks, and what it reports."""

import json
import sys

import pytest

from built_copy import copy_built
from rendering import append, replace, run

CASE = "{'x': (2, 3, 64, 64), 'alpha': (3, 1, 1)}"


@pytest.fixture
def repo(built, tmp_path):
    return copy_built(built("snake"), tmp_path)


def bench(repo, device, *options):
    # No test looks at the times, so one round of them will do.
    append(repo / "_opsmith/benchmarks/timing.py", "ROUNDS = FEWEST_ROUNDS = 1\n")
    command = [sys.executable, "_opsmith/benchmarks/run.py", "--device", device]
    return run(*command, "--dtypes", "float32", *options, cwd=repo, PYTHONPATH="src:_opsmith")


def timed_calls(repo):
    return json.loads((repo / "build/bench/results.json").read_bytes())["calls"]


def test_it_reports_each_layout_and_peer(repo, device):
    append(repo / "ops/snake/reference.py", "PEERS = {'twin': reference}\n")
    layouts = ["NCHW", "NHWC", "transposed", "sliced", "mixed", "sum"]
    options = ["--cases", CASE, "--layouts", *layouts, "--peers", "module", "twin"]
    assert "of copy_" in bench(repo, device, *options)
    calls = timed_calls(repo)
    assert [call["layout"] for call in calls] == layouts
    for call in calls:
        assert list(call["ms"]["both"]) == ["op", "module", "twin"]
        # The output and the gradient of x, and next to nothing for that of alpha.
        tensors = call["peak_mib"]["op"] * 2**20 / (2 * 3 * 64 * 64 * 4)
        assert 2 <= tensors < 2.1 < call["peak_mib"]["twin"] / call["peak_mib"]["op"] * 2
    assert "twin</text>" in (repo / "build/bench/chart.svg").read_text()


def test_a_scans_loop_is_not_compiled(built, tmp_path):
    repo = copy_built(built("linear_scan"), tmp_path)
    bench(repo, "cpu", "--cases", "{'a': (2, 40, 8)}")
    assert list(timed_calls(repo)[0]["ms"]["both"]) == ["op", "eager"]


def test_a_case_that_fits_no_op_is_named(repo):
    with pytest.raises(AssertionError, match=r"--cases: no op has .* of \{'D': 3\}"):
        bench(repo, "cpu", "--cases", "{'D': 3}")


def test_a_result_that_is_wrong_only_at_the_timed_size_stops_it(repo, device):
    replace(repo / "ops/snake/reference.py", "return x +", "return x * (1 + (x.shape[-1] == 64)) +")
    with pytest.raises(AssertionError, match=r"op was not timed: its out is off by 0\.\d+ of the"):
        bench(repo, device, "--cases", CASE, "--peers")
    assert not (repo / "build/bench/results.json").exists()


def test_points_in_a_neighbouring_cell_and_built_cases_are_timed(structured, device):
    bench(structured, device, "--ops", "hash_grid", "segment_sum", "--peers")
    assert [call["op"] for call in timed_calls(structured)] == ["hash_grid", "segment_sum"]


def test_a_gradient_that_is_wrong_between_the_steps_stops_it(structured, device):
    steeper = "points = points + (len(points) > 1000) * (points - points.detach()) / 100\n    "
    replace(structured / "ops/hash_grid/reference.py", "levels = ", steeper + "levels = ")
    with pytest.raises(AssertionError, match=r"op was not timed: its grad_points is off by 0\.0"):
        bench(structured, device, "--ops", "hash_grid", "--peers")


def test_it_says_how_tensors_are_reached_and_names_the_hint(built, tmp_path, device):
    repo = copy_built(built("depthwise_conv2d"), tmp_path)
    cases = [str({"N": 2, "C": 8, "H": 9, "W": 16, "R": size, "S": 3}) for size in (3, 5)]
    bench(repo, device, "--cases", *cases, "--layouts", "NCHW", "--peers")
    listed, other = (call["plan"] for call in timed_calls(repo))
    assert {"  x is read through a window", "  grad_x is made in registers, and stored"} <= {
        *listed
    }
    assert not listed[-1].startswith("hint")
    assert other[-1] == "hint: specialize: {R: 5, S: 3}"
