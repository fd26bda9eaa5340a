"""Bad answers stop Copier before it writes anything. Odd but clear ones are understood."""

import functools
import json
import os
import re

import pytest
import tomllib
import yaml

from rendering import ROOT, render, snapshot

X = "(Tensor x)"


def shaped(**tensors):
    return {"pattern": "custom", "signature": X, "tensors": tensors}


def gather(out="[N]", sums=None, **further):
    names = ", ".join(f"Tensor {name}" for name in ["out", *further])
    answers = shaped(x="[N, C]", out=out, **further)
    return answers | {"pattern": "gather", "signature": f"{X} -> ({names})", "sums": sums or {}}


def rowwise(**answers):
    return {"pattern": "rowwise", "signature": X, **answers}


def scan(**answers):
    signature = "(Tensor x, Tensor h0, int n) -> (Tensor out, Tensor last)"
    return {"pattern": "scan", "signature": signature, **answers}


def specialized(answer):
    signature = "(Tensor x, int[2] stride, bool flip, float eps, int? limit)"
    return {"pattern": "gather", "signature": signature, "specialize": answer}


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ({"op_name": "MyOp"}, "op_name: 'MyOp' is not a valid name"),
        ({"op_name": "lambda"}, "op_name: 'lambda' is a keyword of Python"),
        ({"op_name": "none"}, "op_name: 'none' would hide a name"),
        ({"layuot": "NHWC"}, "layuot: there is no such answer"),
        ({"layout": "NWHC"}, "layout: 'NWHC' is not a choice"),
        ({"layout": "auto", "kernel": "contiguous"}, "layout: a contiguous kernel needs a fixed"),
        ({"arity": 17}, "arity: '17' is not a number of tensors"),
        ({"arity": 2, "signature": X}, "arity: 2 contradicts the signature"),
        ({"signature": "Tensor x"}, "signature: 'Tensor x' is not a schema"),
        ({"signature": "(Tensor x, str mode)"}, "'str mode' is not a supported argument"),
        ({"signature": "(Tensor(a!) x)"}, "'Tensor(a!) x' is not a supported argument"),
        ({"signature": "(Tensor x) -> int"}, "'int' is not a supported return"),
        ({"signature": "(Tensor x, int n=None)"}, "Write int? to allow None"),
        ({"signature": "(Tensor x, int[2] s=[1])"}, "'[1]' cannot be the default of int[2] s"),
        ({"signature": "(Tensor x, int x)"}, "two things would both be called 'x'"),
        ({"signature": "(Tensor x, Tensor grad_x)"}, "two things would both be called 'grad_x'"),
        ({"signature": "(Tensor x, float new)"}, "'new' is a keyword of C++"),
        ({"signature": "(Tensor x, bool train)"}, "'train' would hide a method"),
        ({"signature": "(Tensor? x)"}, "every tensor is optional"),
        ({"signature": X, "tensors": {"y": "bool"}}, "the signature has no tensor 'y'"),
        ({"signature": X, "tensors": {"x": "float"}}, "'float' is not an element type"),
        ({"signature": X, "tensors": {"x": "real[N]"}}, "broadcast and have no shape"),
        ({"signature": X, "sizes": {"P": 1}}, "sizes: a pointwise op has none"),
        ({"aten": True}, "aten: a pointwise op has none. Drop it, or use pattern: custom"),
        ({"pattern": "custom", "aten": "flase"}, "aten: 'flase' is not a choice"),
        (shaped(x="[N]"), "tensors.out: the shape is missing"),
        (shaped(x="[N]", out="[M]"), "tensors.out: in 'M', 'M' is not known"),
        (shaped(x="[N]", out="[N / 2]"), "'/' is out of place"),
        (shaped(x="[N]", out="[(N + 1]"), "the end is missing"),
        (shaped(x="[N]", out="[..., N]"), "nothing says what '...' is"),
        (shaped(x="[N] saved", out="[N]"), "only an output of a custom op can be saved"),
        (shaped(x="[N]", out="[N] hidden"), "every output is hidden"),
        (shaped(x="[out]", out="[1]"), "One is a size"),
        ({**shaped(x="[N]", out="[N]"), "requires": ["N % 2"]}, "a comparison is missing"),
        ({**shaped(x="[N]", out="[N]"), "requires": ["0 < N < 9"]}, "'<' is out of place"),
        ({**shaped(x="[N]", out="bool[N]"), "pattern": "gather"}, "outputs of a gather are sums"),
        ({"pattern": "gather", "sum_over": "K"}, "sum_over: 'K' is not a size. Use one of N, C"),
        ({"pattern": "scatter", "sum_over": "C"}, "sum_over: a scatter op has none"),
        ({"sums": {"s": "[]"}}, "sums: a pointwise op has none"),
        (gather(sums=["s"]), 'sums: this should be a mapping, such as {total: "[N, C]"}'),
        (gather(sums={"s": None}), 'sums.s: the shape is missing. Write it like s: "[N, C]"'),
        (gather(sums={"s": "[M]"}), "sums.s: in 'M', 'M' is not known"),
        (gather(sums={"x": "[N]"}), "sums: two things would both be called 'x'"),
        (gather(sums={"s": "[N] saved"}), "sums.s: a sum is never saved or returned"),
        (gather(sums={"s": "int64[N]"}), "Flag an index argmax or argmin"),
        ({**gather(sums={"s": "[N]"}), "over": "out"}, "over: 'out' is not a choice. Use one of s"),
        (shaped(x="[N]", out="[N] max"), "only an output of a gather or scatter op can be max"),
        (gather("[N] max min"), "max contradicts min"),
        (gather(i="int64[N] argmax"), "tensors.i: an argmax belongs to the nearest max or min"),
        (gather("[N] max", i="int64[N] argmin"), "one such as out: real[N, C] min"),
        (gather("[N] max", i="int32[N] argmax"), "Write int64[N] argmax"),
        (gather("[N] max", i="int64[C] argmax"), "Write int64[N] argmax"),
        (gather("[N] max", i="int64[N] argmax", j="int64[N] argmax"), "has an index already"),
        (gather(other="[N] hidden"), "only an index can be hidden"),
        ({"along": 0}, "along: a pointwise op has none. Drop it, or use pattern: rowwise"),
        (rowwise(states=["h"]), "states: a rowwise op has none. Drop it, or use pattern: scan"),
        (scan(along=[1, 2]), "along: a scan runs along one dimension"),
        (scan(along="T"), "along: 'T' is not a dimension. Write a number, or the name"),
        (scan(states={"h": 0}), "states.h: this should be a mapping"),
        (scan(reverse="n"), "reverse: 'n' is not a choice"),
        (scan(states=["x"]), "states: two things would both be called 'x'"),
        (scan(states=[*"abcdefghi"]), "states: an op has at most 8 states"),
        (scan(states={"h": 16}), "states.h: this should be a mapping"),
        (scan(states={"h": {"init": "h0"}}), "states.h: a state has no 'init'"),
        (scan(states={"h": {"size": 65}}), "states.h.size: a vector has 1 to 64 components"),
        (scan(states={"h": {"size": 2}, "g": {"size": 3}}), "all vectors of an op have one size"),
        (scan(states={"h": {"start": "nan"}}), "states.h.start: 'nan' is not a number"),
        (scan(states={"h": {"initial": "n"}}), "states.h.initial: 'n' is not a floating input"),
        (scan(states={"h": {"final": "last"}, "g": {"final": "last"}}), "no other state has"),
        (scan(tensors={"x": "vector"}), "tensors.x: a vector takes its size from a state"),
        (scan(tensors={"last": "per_row"}), "tensors.last: only a final state lacks the steps"),
        (rowwise(along="last"), "along: 'last' is not a dimension"),
        (rowwise(along=[1, 3]), "along: a row's dimensions are adjacent"),
        (rowwise(along=[-1, 0]), "count from one end"),
        (rowwise(along=16), "along: a tensor has at most 16 dimensions"),
        (rowwise(along=True), "along: YAML read this as True"),
        (rowwise(tensors={"x": "per_row"}), "tensors: no input gives the rows"),
        (rowwise(signature="(Tensor row)"), "Rename 'row'"),
        (rowwise(tensors={"out": "like y"}), "'y' is not a floating input that is always given"),
        (rowwise(tensors={"x": "bfloat16"}), "only an output of a pointwise, rowwise or"),
        ({"signature": X, "tensors": {"x": "keepdim"}}, "only a tensor of a rowwise or scan op"),
        ({"specialize": {"C": 3}}, "specialize: a pointwise op has none"),
        (specialized("K"), "specialize: write a mapping, such as {K: [2, 3]}"),
        (specialized({"eps": 1}), "'eps' is not a size, or a required int, int[N] or bool"),
        (specialized({"limit": 1}), "Use some of N, C, H, W, stride, stride[0], stride[1], flip."),
        (specialized({"C": -1}), "specialize.C: '-1' is not a size"),
        (specialized({"C": True}), "specialize.C: 'true' is not a size"),
        (specialized({"C": []}), "specialize.C: this has no values"),
        (specialized({"flip": 2}), "specialize.flip: '2' is not a bool"),
        (specialized({"stride": [[1, 2, 3]]}), "[1, 2, 3] should have 2 numbers"),
        (specialized({"stride": 1, "stride[1]": 2}), "stride[1] is given twice"),
        (specialized({size: list(range(16)) for size in "NCHW"}), "at most 16 variants"),
        (specialized([{"C": size} for size in range(17)]), "at most 16 variants"),
        ({"pattern": "scatter", "over": "out"}, "over: 'out' is not a choice"),
        ({"dtypes": ["int8"]}, "dtypes: 'int8' is not a choice"),
        ({"package_name": "json"}, "package_name: 'json' would hide a module"),
        ({"more_ops": {"f_backward": {}}}, "two things would both be called 'f_backward'"),
        ({"description": 1.1}, "description: YAML read this as 1.1"),
        ({"description": None}, "description: this is blank"),
        ({"format": "one"}, "format: this should be a whole number"),
        ({"author": False}, "author: YAML read this as False"),
        (shaped(x=["N", True], out="[N]"), "tensors.x: YAML read this as True"),
        ({**shaped(x="[N]", out="[N]"), "sizes": {"P": None}}, "sizes.P: this is blank"),
        ({**shaped(x="[N]", out="[N]"), "requires": {"N": 0}}, "should be a list of conditions"),
        ({"signature": "(" + "Tensor x, " * 10**5 + ")"}, "at most 20,000 characters"),
        ({"sizes": functools.reduce(lambda a, _: [a] * 9, range(7), [])}, "at most 20,000 values"),
        ({"sizes": functools.reduce(lambda a, _: [a], range(99), [])}, "nest at most 8 deep"),
        (shaped(x="[N]", out="[" + "(" * 99 + "N" + ")" * 99 + "]"), "64 pairs of brackets"),
        ({"signature": f"(Tensor x{', int n' * 48})"}, "at most 48 arguments"),
        ({"signature": f"(Tensor x) -> (Tensor{', Tensor' * 16})"}, "returns at most 16"),
        ({"signature": "(Tensor x, int[17] n)"}, "should have 1 to 16 values"),
        (shaped(x="[N]", out=f"[N{', N' * 8}]"), "at most 8 dimensions"),
        (shaped(**{f"h{i}": "[] hidden" for i in range(17)}), "at most 16 hidden outputs"),
        ({"op_name": "f" * 41}, "longer than 40 characters"),
        ({"more_ops": {f"g{i}": {} for i in range(64)}}, "at most 64 ops"),
        ({"more_ops": {"g": {"arty": 2}}}, "more_ops.g.arty: there is no such answer"),
    ],
)
def test_refusal(template, tmp_path, answers, message):
    with pytest.raises(Exception, match=re.escape(message)):
        render(template, tmp_path, {"op_name": "f", **answers})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["pyproject.toml", "README.md", ".gitignore"])
def test_an_existing_project_is_refused(template, tmp_path, name):
    project = tmp_path / "my [own] project"
    project.mkdir()
    (project / name).write_text("mine")
    with pytest.raises(Exception, match=f"a project already, with {name}. Copy into a new subf"):
        render(template, project, {"op_name": "f"})
    assert list(snapshot(project).values()) == [b"mine"]


def test_a_readme_beside_the_answers_is_kept(template, tmp_path):
    (tmp_path / "answers.yml").write_text("op_name: f")
    (tmp_path / "README.md").write_text("mine")
    assert (render(template, tmp_path, {"op_name": "f"}) / "README.md").read_text() == "mine"


def glue(repo):
    files = [*repo.glob("_opsmith/csrc/glue/*/*"), *repo.glob("src/*/_ops/*")]
    return {path.relative_to(repo): path.read_text() for path in files}


def test_loose_spellings_render_the_same_glue(template, tmp_path):
    clean = {"op_name": "f", "signature": X, "layout": "NHWC", "dtypes": ["float32"]}
    loose = {"op_name": " f ", "signature": "f( Tensor x )", "layout": "nhwc ", "dtypes": "float32"}
    assert glue(render(template, tmp_path / "a", clean)) == glue(
        render(template, tmp_path / "b", loose)
    )


def test_specialize_lists_variants_and_changes_no_glue(template, tmp_path):
    answer = [{"C": [2, "3", 2], "flip": True}, {"flip": "yes", "C": 3}, {"stride": [2, ["-1", 1]]}]
    plain = glue(render(template, tmp_path / "a", {"op_name": "f", **specialized({})}))
    hinted = glue(render(template, tmp_path / "b", {"op_name": "f", **specialized(answer)}))
    (changed,) = [text for path, text in hinted.items() if text != plain[path]]
    assert json.loads(changed)["variants"] == [
        {"C": 2, "flip": 1},
        {"C": 3, "flip": 1},
        {"stride[0]": 2, "stride[1]": 2},
        {"stride[0]": -1, "stride[1]": 1},
    ]


def test_stored_answers_render_the_same_glue(template, tmp_path):
    first = render(
        template, tmp_path / "a", {"op_name": "f", "arity": "3", "more_ops": {"g": None}}
    )
    stored = yaml.safe_load((first / "answers.yml").read_bytes())
    assert glue(first) == glue(render(template, tmp_path / "b", stored))


def test_free_text_stays_text(template, tmp_path):
    text = 'Zoë\'s "op" \\n {{ 1 + 1 }} {% raw %} 😀'
    render(template, tmp_path, {"op_name": "f", "description": text, "author": text})
    project = tomllib.loads((tmp_path / "pyproject.toml").read_text())["project"]
    assert project["description"] == project["authors"][0]["name"] == text
    assert yaml.safe_load((tmp_path / "answers.yml").read_bytes())["description"] == text
    assert text in (tmp_path / "README.md").read_text()


@pytest.mark.parametrize(
    ("spellings", "ends"),
    [([0, "0", [0]], "0, 0"), ([[2, 3], "3, 2", ["2", "3"]], "2, 3"), (["all", "ALL"], "0, -1")],
)
def test_along_is_read_and_stored_however_it_is_spelled(template, tmp_path, spellings, ends):
    for i, along in enumerate(spellings):
        repo = render(template, tmp_path / f"{i}", {"op_name": "f", **rowwise(along=along)})
        stored = yaml.safe_load((repo / "answers.yml").read_bytes())
        again = render(template, tmp_path / f"{i}again", stored)
        assert f"along=({ends})" in next(again.glob("src/*/*/declarations/_f.py")).read_text()


@pytest.mark.parametrize("answers", sorted(ROOT.glob("benchmarks/*/*.yml")), ids=lambda x: x.name)
def test_the_benchmarks_render_every_op(template, tmp_path, answers):
    repo = render(template, tmp_path, yaml.safe_load(answers.read_bytes()))
    assert {*os.listdir(repo / "ops")} == {*os.listdir(answers.parent / "ops")}
