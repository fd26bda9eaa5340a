"""First attempts at a kernel either work, or get the user's line and the fix in a few lines."""

import subprocess
import sys

import pytest
import torch

from rendering import build, render, run

pytestmark = pytest.mark.builds

ANSWERS = {
    "op_name": "f",
    "pattern": "gather",
    "signature": "(Tensor x, Tensor? m=None)",
    "tensors": {"x": "[N, C]", "m": "[N]", "out": "[N]"},
    "dtypes": "float32",
    "more_ops": {
        "g": {"signature": "(Tensor x, Tensor? m=None)", "dtypes": "float32"},
        "h": {
            "pattern": "gather",
            "signature": "(Tensor x)",
            "tensors": {"x": "[N, C] nograd", "out": "[N]"},
            "sums": {"top": "[N] max", "at": "int64[N] argmax", "low": "[C] min"},
            "dtypes": "float32",
        },
        "r": {"pattern": "rowwise", "signature": "(Tensor x, float max)", "dtypes": "float32"},
        "s": {"pattern": "scan", "signature": "(Tensor x)", "states": {"h": {"size": 4}}},
    },
}
GATHER = {
    "float sum = 0; sum += op.x(n, 0); op.out += sum;": "add each term to the output",
    "auto sum = op.real(0); sum += op.x(n, 0); op.out += sum;": "add each term to the output",
    "auto sum = op.x(n, 0); sum += op.x(n, 1); op.out += sum;": "add each term to the output",
    "auto w = op.x(n, 0); w = max(w, op.x(n, 1)); op.out += w;": "cannot keep a running value",
    "auto w = op.real(0); w = max(w, op.x(n, 1)); op.out += w;": "cannot keep a running value",
    "float w = op.x(n, 0); op.out += w;": "declared `auto`",
    "Real w = op.x(n, 0); op.out += w;": "as `auto`",
    "op.out = op.x(n, 0);": "Write op.out += term",
    "op.out += op.x(n, 0); op.out /= op.C;": "Scale each term",
    "op.out += op.x(n, 0); op.out = silu(op.out);": "can only be added to",
    "if (op.x(n, 0) > op.out) op.out += 1;": "can only be added to",
    "op.out.max(op.x(n, 0));": "like real[N, C] max",
    "op.out(n) += op.x(n, 0);": "give no index",
    "op.out += op.x(n);": "one index for each dimension",
    "op.out += op.x[n];": "round brackets",
    "op.out += 2 * op.x;": "Give an index for each dimension",
    "op.out += op.m(op.x(n, 0));": "An index is a whole number",
    "op.out += float(op.x(n, 0));": "Write T(detach(x))",
    "op.out += n > 0 ? op.x(n, 0) : -op.x(n, 1);": "Write where(",
    "op.out += std::exp(op.x(n, 0));": "Drop the std::",
    "op.out += op.x(n, 0).exp();": "Write exp(x)",
    "op.out += op.x(n, 0) / op.x.shape[1];": "size(dim)",
    "op.out += op.x(n, C - 1);": "as in op.N",
    "op.out += op.y(n, std::min(n, op.C - 1));": "names in answers.yml",
    "op.out += op.m;": "Give an index for each dimension",
    "Index k = floor(op.x(n, 0));": "Write Index(detach(",
    "op.out += op.x.sample(0.5);": "one index or coordinate for each dimension",
    "op.out += op.x.sample(n, op.m);": "an index, a coordinate, border(...) or flattened(...)",
    "op.out += op.x.sample(border(0.5, 0.5));": "Write border(y), border(x)",
    "op.out += op.x.sample(n, border(0.5) + 1);": "go around a whole coordinate",
    "op.out += op.x.sample(n, border(flattened(0, 2, 0.5)));": "In a plane, write flattened(",
    "op.out += op.x.sample(n, flattened(2, 2, 0.5, 0.5));": "Write flattened(start, L, x)",
    "op.out += op.x.sample(n, flattened(0, 0.5, 2));": "sizes are whole numbers",
    "op.out += op.x.sample(n, flattened(0.5, 2, 0.5));": "whole numbers for the start",
    "op.out += op.x.sample(0.5, flattened(0, 2, 2, 2, 0.5, 0.5, 0.5));": "At most three",
    "op.out += op.x.padded(n, border(0.5));": "or use sample()",
    "op.sum_over([&](Index c) { op.out += op.x(n, c); });": "`sum_over: C`",
    "auto f = [](auto r) { return r + 2 / r; };"
    "op.out += f(f(f(f(f(f(f(f(op.x(n, 0)))))))));": "Write share(",
}
REDUCTIONS = {
    "op.top += op.x(n, 0);": "Offer it each term: op.out.max(term)",
    "op.low(0).max(op.x(n, 0));": "This is declared min",
    "op.top.max(op.x(n, 0));": "Give each term its position",
    "op.low(0).min(op.x(n, 0), n);": "declare an index",
    "op.low.min(op.x(n, 0));": "Say where the term goes",
    "op.at = n;": "An index is not written by hand",
    "op.out += op.x(n, 1);": "Write the outputs in finish()",
}
SCAN = {
    "op.out = op.h * op.x;": "Write op.sum(vector)",
    "auto y = op.x; y = op.h;": "This is a vector",
    "if (op.h > 0) op.h = 0;": "where(condition, a, b)",
    "op.out += op.h;": "Write op.sum(vector)",
    "op.out = op.h[0];": "cannot be indexed",
    "op.out = op.sum(op.x);": "add to a state",
    "op.out = op.state;": "names in answers.yml",
}
ROWWISE = {
    "op.out = op.x - op.max(op.x);": "op.row().max(",
    "op.out = op.x - mean(op.x);": "op.mean(x)",
    "op.out = op.x - op.x.mean();": "op.mean(x)",
    "op.out = op.x - op.mean(op.x, -1);": "`along`",
    "op.out = op.x / op.length();": "with no brackets",
}
POINTWISE = {
    "op.out = op.x * op.m;": "value_or",
    "op.out = expf(op.x);": "Drop the std:: or the f",
    "op.out = op.x ^ 2;": "Write pow(",
    "op.out = op.x(0);": "none in a pointwise op",
    "op.x = 0;": "Inputs cannot be changed",
    "return op.x * 2;": "Set an output",
}


@pytest.fixture(scope="module")
def repo(template, tmp_path_factory):
    return render(template, tmp_path_factory.mktemp("attempts"), ANSWERS)


def write_kernel(repo, op, body, helper=""):
    index = ", Index n" if op in "fh" else ""
    (repo / f"ops/{op}/kernel.h").write_text(
        f'#include "arguments.h"\nnamespace OP_NAMESPACE {{ {helper}\n'
        f"OP_FN auto forward(auto& op{index}) {{\n  {body}\n}}\n}}\n"
    )


def explained(repo, op):
    """What the build would say, without the time that it takes to compile the rest."""
    glue = f"{repo}/_opsmith/csrc/glue/{op}"
    if op in "fh":  # the planner comes first, and must leave wrong C++ to the compiler
        run(sys.executable, "-m", "planner", op, repo / "plan", "cpu", cwd=repo / "_opsmith")
    folders = [repo, repo / "_opsmith/csrc", repo / "plan", glue, f"{torch.__path__[0]}/include"]
    source = "probe.cpp" if op in ("r", "s") else "cpu.cpp"
    command = ["g++", "-std=c++20", "-fsyntax-only", "-fmax-errors=1", f"{glue}/{source}"]
    report = subprocess.run(
        [*command, *(f"-I{x}" for x in folders)], capture_output=True, text=True
    )
    (repo / "report").write_text(report.stderr)
    script = "import diagnose; print(diagnose.explain(open('../../report').read()))"
    return run(sys.executable, "-c", script, cwd=repo / "_opsmith/tools")


ATTEMPTS = {"f": GATHER, "h": REDUCTIONS, "g": POINTWISE, "r": ROWWISE, "s": SCAN}


@pytest.mark.parametrize(("op", "body"), [(op, x) for op in ATTEMPTS for x in ATTEMPTS[op]])
def test_a_first_attempt(repo, op, body):
    write_kernel(repo, op, body, "OP_FN void finish(auto&, Index) {}")
    said = explained(repo, op)
    assert ATTEMPTS[op][body] in said
    assert "return" in body or (f"ops/{op}/kernel.h:4: error" in said and body in said)
    assert len(said) < 800


# Each would fail to compile if Opsmith's function of that name were chosen.
OWN_NAMES = {
    "border(op.x(n, 0))": "auto border(auto x) { return 2 * x; }",
    "border(op.x(n, 0), 3)": "auto border(auto x, Index size) { return x * size; }",
    "border(0)": "Index border(Index i) { return i; }",
    "border(1.0f)": "double border(double x) { return x; }",
    "flattened(op, n, 0)": "auto flattened(auto& op, Index n, Index c) { return op.x(n, c); }",
    "flattened(0, 1)": "Index flattened(Index a, Index b) { return a * b; }",
    "flattened(n, 2, 0)": "int flattened(int y, int w, int x) { return y * w + x; }",
}
IN_AND_OUT_OF_THE_NAMESPACE = ["{}", "}} using opsmith::Index; {} namespace OP_NAMESPACE {{"]


@pytest.mark.parametrize("term", OWN_NAMES)
@pytest.mark.parametrize("place", IN_AND_OUT_OF_THE_NAMESPACE, ids=["inside", "global"])
def test_a_users_own_border_or_flattened_comes_first(repo, term, place):
    write_kernel(repo, "f", f"op.out += {term};", place.format(OWN_NAMES[term]))
    explained(repo, "f")
    assert not (repo / "report").read_text()


def test_a_users_own_variables_hide_border_and_flattened(repo):
    body = "auto flattened = [](auto x) { return x; }; op.out += flattened(op.x(n, border));"
    write_kernel(repo, "f", body, "constexpr Index border = 0;")
    explained(repo, "f")
    assert not (repo / "report").read_text()


def test_finish_is_a_free_name_without_sums(repo):
    helper = "auto finish(auto& op, Index n) { return op.x(n, 0); }"
    write_kernel(repo, "f", "op.out += finish(op, n);", helper)
    explained(repo, "f")
    assert not (repo / "report").read_text()


def test_sums_need_a_finish(repo):
    write_kernel(repo, "h", "")
    assert "Define finish(auto& op, ...) with an Index for each of [N]" in explained(repo, "h")


@pytest.mark.parametrize(
    ("op", "body", "helper", "advice"),
    [
        ("g", "op.out = std::exp(op.x);", "", "Drop the std::"),
        ("g", "op.out = twice(op.x);", "auto twice(auto x) { return x; }", "Mark that function"),
        ("f", "float w = op.x(n); op.out += w;", "", "declared `auto`"),
    ],
)
def test_what_the_build_prints(nvcc, template, tmp_path, op, body, helper, advice):
    answers = {"op_name": op, "signature": "(Tensor x)", "dtypes": "float32"}
    gather = {"pattern": "gather", "tensors": {"x": "[N]", "out": "[N]"}}
    render(template, tmp_path, answers | (gather if op == "f" else {}))
    write_kernel(tmp_path, op, body, helper)
    with pytest.raises(AssertionError) as failure:
        build(tmp_path)
    said = str(failure.value).partition("\nassert")[0]
    assert f"    {body}\n" in said and advice in said and len(said.splitlines()) <= 10
