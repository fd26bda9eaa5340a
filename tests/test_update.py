"""`copier update`, between two real versions of the template."""

import sys

import pytest

from rendering import append, build, commit, copy_template, replace, run

OWN_FILES = ["ops/first/kernel.h", "ops/extra/kernel.h", "README.md"]
FIX = "// a fix from the newer template\n"


@pytest.fixture
def released(tmp_path):
    return commit(copy_template(tmp_path / "template"))


def start(tmp_path, source="template"):
    answers = ["op_name=first", "dtypes=float32", "more_ops={extra: {dtypes: float32}}"]
    run("copier", "copy", "--defaults", *(f"-d{a}" for a in answers), source, "repo", cwd=tmp_path)
    for path in OWN_FILES:
        append(tmp_path / "repo" / path, "\n// mine\n")
    append(tmp_path / "repo/src/first_ops/__init__.py", "# mine\n")
    return commit(tmp_path / "repo")


def release_fixes(template):
    append(template / "template/csrc/opsmith/base.h", FIX)
    replace(template / "macros/starters/pointwise_kernel.h.jinja", "one element", "an element")
    replace(template / "template/README.md.jinja", "## The ops", "## Ops")
    commit(template)


def update(repo, *options):
    run("copier", "update", "--defaults", *options, cwd=repo)
    assert (
        run(
            "git",
            "status",
            "--porcelain",
            "--untracked-files=no",
            "ops",
            "src/first_ops/__init__.py",
            cwd=repo,
        )
        == ""
    )
    assert (repo / "README.md").read_text().endswith("// mine\n")
    assert "<<<<" not in run("git", "diff", cwd=repo)


@pytest.mark.parametrize("kind", ["url", "bundle", "absolute", "relative"])
def test_fixes_arrive_from_any_source(released, tmp_path, kind):
    bundle = tmp_path / "template.bundle"
    run("git", "bundle", "create", bundle, "--all", cwd=released)
    sources = {"url": f"git+file://{released}", "bundle": bundle.name, "absolute": released}
    repo = start(tmp_path, sources.get(kind, "template"))
    release_fixes(released)
    run("git", "bundle", "create", bundle, "--all", cwd=released)
    update(repo)
    assert (repo / "csrc/opsmith/base.h").read_text().endswith(FIX)
    assert "## Ops" in (repo / "README.md").read_text()


@pytest.mark.builds
def test_an_updated_repo_builds_and_passes(released, tmp_path):
    repo = start(tmp_path)
    release_fixes(released)
    update(repo)
    build(repo, OPSMITH_CUDA="0")
    tests = [sys.executable, "-m", "pytest", "-k", "values and cpu"]
    assert "2 passed" in run(*tests, cwd=repo, PYTHONPATH="src")


def test_a_rename_during_an_update_deletes_nothing(released, tmp_path):
    repo = start(tmp_path)
    update(repo, "-dop_name=second", "-dpackage_name=other", "-dmore_ops={}", "-dpattern=custom")
    assert (repo / "ops/second/cuda.cu").exists()


def test_a_stored_answer_that_no_longer_validates_stops_it(released, tmp_path):
    repo = start(tmp_path)
    replace(released / "macros/op.jinja", '["promote", "float32", "lower"]', '["float32", "lower"]')
    commit(released)
    with pytest.raises(AssertionError, match="autocast: 'promote' is not a choice"):
        update(repo)
    assert run("git", "status", "--porcelain", cwd=repo) == ""


def test_a_changed_default_leaves_existing_ops_alone(released, tmp_path):
    repo = start(tmp_path)
    second = '(2, dict(by_format[1], strided_layout="NHWC"))'
    newer = "{% set by_format = dict([(1, by_format[1]), " + second + "]) %}"
    replace(released / "macros/defaults.jinja", "{% set newest", newer + "\n{% set newest")
    commit(released)
    update(repo)
    run("make", "regen", cwd=repo)
    assert run("git", "status", "--porcelain", "csrc", "src", cwd=repo) == ""
    run("copier", "copy", "--defaults", "-dop_name=late", released, tmp_path / "late")
    assert "channels_last" in (tmp_path / "late/csrc/ops/late/op.h").read_text()
