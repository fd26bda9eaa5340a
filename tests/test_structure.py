"""The shape of a generated repo, and the rules that keep the source in layers."""

import graphlib
import re

import pytest

from rendering import ROOT, macros, render, snapshot

PATTERNS = macros("tables/patterns").patterns
RUNTIME = ROOT / "template/_opsmith/csrc/opsmith"


@pytest.mark.parametrize("pattern", PATTERNS)
def test_what_a_newcomer_sees(template, tmp_path, pattern):
    repo = render(template, tmp_path, {"op_name": "f", "pattern": pattern})
    folders = {path.name for path in repo.glob("[!.]*") if path.is_dir()}
    assert folders == {"_opsmith", "ops", "src", "tests"}
    assert len([path for path in snapshot(repo) if "_opsmith" not in path.parts]) <= 20
    for page in repo.rglob("*.md"):
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
        for target in re.findall(r"\]\((?!https:)([^)#]+)", prose):
            assert (page.parent / target).exists(), (page.name, target)


def test_no_pattern_includes_another_and_the_core_includes_none():
    engines = {row["engine"] for row in PATTERNS.values()}
    for path, text in snapshot(RUNTIME).items():
        included = set(re.findall(r'#include "opsmith/(\w+)/', text.decode()))
        assert included & engines <= {path.parts[0]}, path


def test_the_python_runtime_has_no_import_cycle():
    imports = {
        path.stem: re.findall(r"from \.(?: import )?(\w+)", path.read_text())
        for path in ROOT.glob("template/src/*/_opsmith/*.py")
    }
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports) > 10


def test_jinja_lines_fit_the_page():
    paths = [
        *ROOT.glob("macros/**/*.jinja"),
        *ROOT.glob("template/**/*.jinja"),
        ROOT / "copier.yml",
    ]
    lines = [(path.name, line) for path in paths for line in path.read_text().splitlines()]
    assert lines and not [(name, line) for name, line in lines if len(line) > 100]


def test_the_tables_of_each_language_agree():
    rows = re.findall(r"row\((\w+), +(\w+),", (RUNTIME / "core/dtypes.h").read_text())
    assert dict(rows) == {row["enum"]: name for name, row in macros("tables/dtypes").dtypes.items()}
    (scalars,) = ROOT.glob("template/src/*/_opsmith/scalars.py")
    converted = re.findall(r'^    "(\w+)": \(', scalars.read_text(), re.M)
    assert {"Tensor", *converted} == set(macros("tables/types").types)
