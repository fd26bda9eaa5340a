"""Every example, and starters for a matrix of answers, build cleanly and pass their own tests."""

import importlib
import os
import re
import shutil
import sys
from xml.etree import ElementTree

import pytest
import torch
import yaml

from rendering import EXAMPLES, FOR_THE_HARNESS, MATRICES, ROOT, run

# The two tests of --huge run on the CPU, past this many elements.
HUGE = 100_000


def first_example_of_each_pattern():
    answers = {name: (ROOT / "examples" / name / "answers.yml").read_bytes() for name in EXAMPLES}
    patterns = {name: yaml.safe_load(text).get("pattern") for name, text in answers.items()}
    return {pattern: name for name, pattern in reversed(patterns.items())}.values()


# torch.compile and torch.export see the same Python for every op of a pattern, and they are slow.
TRACED = set(first_example_of_each_pattern())


def ranks(specs):
    """Those that declared shapes have in the harness's first case."""
    return [len(spec.dims) + spec.batched for spec in specs]


def have_no_row(specs):
    return all(spec.per_row for spec in specs)


def has_no_images(op, specs):
    if not hasattr(op, "bound"):
        return have_no_row(specs)
    return not any(rank in (4, 5) for rank in ranks(specs))


def is_flat(op, specs):
    return max(ranks(specs)) < 2 if hasattr(op, "bound") else have_no_row(specs)


def differentiable(specs):
    return [spec for spec in specs if spec.differentiable]


def keeps_a_batch(op):
    """Whether every output and sum starts with the first input's first dimension."""
    if hasattr(op, "along"):
        return op.along[0] != 0
    specs = (op.inputs[0], *op.returns, *getattr(op, "sums", ()))
    leads = {"..." if spec.batched else (*spec.dims, None)[0] for spec in specs}
    return len(leads) == 1


def among(*names):
    return lambda op: op.name in names


# Each reason for a skip, and the ops for which it is true.
SKIPS = {
    "no GPU is available to this torch": lambda op: not torch.cuda.is_available(),
    "this needs two GPUs": lambda op: torch.cuda.device_count() < 2,
    "the op has no gradients": lambda op: not differentiable(op.inputs),
    "gradcheck needs float64": lambda op: torch.float64 not in op.dtypes,
    "a chain of 16-bit results is too coarse to compare": lambda op: op.dtypes[-1].itemsize == 2,
    "the op has no kernel for torch.float32": lambda op: torch.float32 not in op.dtypes,
    "the op has no kernel for torch.bfloat16": lambda op: torch.bfloat16 not in op.dtypes,
    "autocast leaves the op's inputs alone": lambda op: all(s.element != "real" for s in op.inputs),
    r"\w+ has no .*derivatives\.py.*": lambda op: "tangent" not in op.passes,
    "the op takes any shape": lambda op: not hasattr(op, "bound") and len(op.inputs) == 1,
    "no input can be channels-last": lambda op: has_no_images(op, op.inputs),
    "no incoming gradient can be channels-last": (
        lambda op: has_no_images(op, differentiable(op.outputs))
    ),
    "no input can be permuted": lambda op: is_flat(op, op.inputs),
    "no incoming gradient can be permuted": lambda op: is_flat(op, differentiable(op.outputs)),
    "no incoming gradient can be (sliced|expanded|one expanded element.*)": among("total", "huber"),
    "the reference fails gradcheck too, .*": among("lif"),
    "no input can hold a NaN": among("integers", "bincount"),
    "derivatives.py makes the gradients, with no backward kernel": among("rmsnorm", "reverse"),
    "the op has no batch dimension to repeat": lambda op: not keeps_a_batch(op),
}


def skips_in(report, package):
    """Yields the declaration of the op, the test's name and the reason, for each skip."""
    for test in ElementTree.parse(report).iter("testcase"):
        for skip in test.iter("skipped"):
            name = test.get("classname").split(".")[-2].removeprefix("test_")
            module = importlib.import_module(f"{package.__name__}._ops._{name}")
            yield module.DECLARATION, test.get("name"), skip.get("message")


@pytest.mark.parametrize("name", EXAMPLES + MATRICES)
def test_generated_suite(request, built, package, tmp_path, name):
    repo, report = built(name), tmp_path / "report.xml"
    flags = [f"--junitxml={report}", f"--huge-on-cpu={HUGE}"]
    flags += [] if name in TRACED else ["-m", "not tracing"]
    flags += ["--require-cuda"] if request.config.getoption("--require-cuda") else []
    output = run(sys.executable, "-m", "pytest", "-q", *flags, cwd=repo, PYTHONPATH="src")
    assert " passed" in output.splitlines()[-1]
    assert "PytestAssertRewriteWarning" not in output
    unexplained = [
        f"{op.name}: {test}: {reason}"
        for op, test, reason in skips_in(report, package(name))
        if not any(re.fullmatch(text, reason) and holds(op) for text, holds in SKIPS.items())
    ]
    assert not unexplained, "\n".join(unexplained)

    assert "warning" not in (repo / "build.log").read_text().replace("WARNING", "")
    with_cuda = bool(shutil.which("nvcc")) and os.environ.get("OPSMITH_CUDA") != "0"
    assert name in FOR_THE_HARNESS or bool(list(repo.glob("build/site/*/_cuda.so"))) == with_cuda
