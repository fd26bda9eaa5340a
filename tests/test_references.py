"""What the generated tests make of a reference.py: its cases, its cost and its gaps."""

import re
import sys

import pytest

from built_copy import copy_built
from rendering import append, replace, run


@pytest.fixture
def victims(built, tmp_path):
    return copy_built(built("victims"), tmp_path)


def suite(repo, op, chosen="cpu"):
    options = ["-qx", "-m", "not tracing", "-k", chosen, f"tests/test_{op}.py"]
    return run(sys.executable, "-m", "pytest", *options, cwd=repo, PYTHONPATH="src")


def log_calls(repo, op, expression):
    """Has the reference write a line for each call that it finishes. Returns the file."""
    append(
        repo / f"ops/{op}/reference.py",
        f"""
def reference(plain=reference, **arguments):
    result = plain(**arguments)
    with open("calls.txt", "a") as file:
        print(eval({expression!r}, dict(arguments)), file=file)
    return result
""",
    )
    return repo / "calls.txt"


def test_no_check_changes_what_a_case_gives(structured):
    """Nor does adjust()."""
    append(structured / "ops/segment_sum/reference.py", "def adjust(x):\n    x.offsets += 1\n")
    log = log_calls(structured, "segment_sum", "offsets.tolist()")
    suite(structured, "segment_sum")
    assert set(log.read_text().splitlines()) == {"[0, 4, 4, 5, 9]", "[0, 1, 299, 300]", "[0, 3]"}


def test_build_case_gets_the_harness_s_sizes_and_its_values_are_kept(structured):
    append(
        structured / "ops/upfirdn2d/reference.py",
        """
def build_case(case):
    import torch
    return None if case.R == 31 else {"taps": torch.arange(case.R * case.S).view(case.R, -1) / 8}
""",
    )
    is_kept = "(8 * taps).flatten().tolist() == list(range(taps.numel()))"
    log = log_calls(structured, "upfirdn2d", f"x.shape[2], {is_kept}")
    suite(structured, "upfirdn2d", "cpu and not torch_func")
    lines = set(log.read_text().splitlines())
    assert {"(31, True)", "(33, True)", "(300, True)"} <= lines
    assert not any("False" in line for line in lines)


def test_no_layout_undoes_adjust(structured):
    path = structured / "ops/segment_sum/reference.py"
    replace(path, "ONLY_CASES = True", "")
    append(
        path,
        """
CASES = []
def adjust(inputs):
    inputs.offsets = torch.linspace(0, len(inputs.values), len(inputs.offsets)).round().long()
""",
    )
    assert " passed" in suite(structured, "segment_sum", "cpu and layout")


@pytest.mark.parametrize(
    "product",
    [
        "torch.eye(len(x), dtype=x.dtype) @ x",
        "torch.where(torch.arange(len(x)) == torch.arange(len(x))[:, None], x, 0).sum(1)",
        "torch.stack([x[i] for i in range(len(x))]) if len(x) else x",
        "torch.as_tensor(numpy.eye(len(x)) @ x.numpy())",
    ],
    ids=["matrix", "broadcast", "loop", "numpy"],
)
def test_cases_shrink_for_a_quadratic_reference(victims, product):
    text = f"import numpy, torch\ndef reference(x, factor):\n    return ({product}) * factor\n"
    (victims / "ops/scaled/reference.py").write_text(text)
    log = log_calls(victims, "scaled", "len(x)")
    suite(victims, "scaled", "cpu and values and derived")
    assert 1000 < max(map(int, log.read_text().split())) < 20_000


def test_the_default_benchmark_shrinks_too(victims):
    replace(victims / "ops/scaled/reference.py", "x * factor", "(x - x[:, None] * 0).mean(0)")
    script = (
        "from harness.subject import *; print(load_subject('victims_ops', 'scaled').benchmarks)"
    )
    output = run(sys.executable, "-c", script, cwd=victims, PYTHONPATH="src:_opsmith")
    assert 4000 < int(re.search(r"'N': (\d+)", output)[1]) < 40_000


def test_a_reference_that_is_nan_throughout_is_refused(victims):
    append(victims / "ops/wave/reference.py", "def adjust(inputs):\n    inputs.rate /= 0\n")
    with pytest.raises(AssertionError, match="the reference's out has no finite element"):
        suite(victims, "wave", "gives_numbers")


def test_a_reference_that_loses_digits_is_blamed_for_it(victims):
    replace(victims / "ops/pool/reference.py", "x.sin()", "x.float().sin()")
    with pytest.raises(AssertionError, match="the reference casts float64 to float32"):
        suite(victims, "pool", "cpu and values_and_gradients and float64")


def test_an_error_names_the_case(victims):
    replace(victims / "ops/scaled/reference.py", "x * factor", "x * factor / (1 // (len(x) != 33))")
    with pytest.raises(AssertionError, match=r"(?s)ZeroDivisionError.*\ncase: N=33 in"):
        suite(victims, "scaled", "cpu and values_and_gradients")


def test_a_step_excuses_only_the_elements_on_it(structured):
    """One point in ten lies on a cell's edge. The others' gradients are 0.1% off."""
    path = structured / "ops/hash_grid/reference.py"
    replace(path, "sigmoid()\n", "sigmoid()\n    inputs.points[::10] = 0.2\n")
    append(path, "ONLY_CASES = True\nCASES = [{'N': 300, 'L': 4, 'T': 50, 'F': 2}]\n")
    suite(structured, "hash_grid", "cpu and values")
    steeper = "points = points + (points - points.detach()) / 1000\n    levels = "
    replace(path, "levels = ", steeper)
    with pytest.raises(AssertionError, match=r"grad_points is wrong .* factor of 0\.999"):
        suite(structured, "hash_grid", "cpu and values")
