"""`copier update`, between two real versions of the template."""

import shutil

import pytest

from rendering import (
    ROOT,
    append,
    commit,
    copy_template,
    environment_with_torch,
    replace,
    run,
    snapshot,
)

OWN_FILES = ["ops/first/kernel.h", "ops/extra/kernel.h", "README.md"]
FORMAT_1 = "cd5e868"
BEFORE_THE_PLANNER = "422a8a6"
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
    append(template / "template/_opsmith/csrc/opsmith/base.h", FIX)
    replace(template / "macros/patterns/pointwise/kernel.h.jinja", "one element", "an element")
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
    assert (repo / "_opsmith/csrc/opsmith/base.h").read_text().endswith(FIX)
    assert "## Ops" in (repo / "README.md").read_text()


@pytest.mark.builds
def test_a_repo_of_format_1(tmp_path):
    """It was rendered by the first release, and edited where the user should and should not."""
    template = tmp_path / "template"
    run("git", "clone", "--quiet", ROOT, template)
    run("git", "checkout", "--quiet", "-B", "main", FORMAT_1, cwd=template)
    repo = shutil.copytree(ROOT / "tests/repos/format1", tmp_path / "repo")
    run("copier", "copy", "--defaults", "--data-file", repo / "answers.yml", template, repo)
    edited = ["csrc/opsmith/pointwise/sweep.h", "cmake/cuda.cmake", "tools/own.py"]
    for path in edited:
        with (repo / path).open("a") as file:
            file.write("// mine\n")
    replace(repo / "pyproject.toml", 'dependencies = ["', 'dependencies = ["einops", "')
    own = snapshot(commit(repo), "ops/**/*") | snapshot(repo, "answers.yml")
    run("git", "rm", "-rq", ".", cwd=template)
    commit(copy_template(template))

    assert "still in their old places" in run("copier", "update", "--defaults", cwd=repo)
    assert all((repo / path).read_text().endswith("// mine\n") for path in edited)
    path = environment_with_torch(tmp_path / "env")
    output = run(
        "make", "test", "ARGS=-k 'values or layout'", cwd=repo, PATH=path, OPSMITH_CUDA="0"
    )
    assert " passed" in output
    assert snapshot(repo, "ops/**/*") | snapshot(repo, "answers.yml") == own
    for old, new in [(edited[0], f"_opsmith/{edited[0]}"), (edited[1], f"kept/{edited[1]}")]:
        assert f"Your edit to {old} is now in {new}." in output
        assert (repo / new).read_text().endswith("// mine\n")
    assert "einops" in (repo / "pyproject.toml").read_text()
    folders = {path.name for path in repo.glob("[!.]*") if path.is_dir()}
    assert folders == {"_opsmith", "build", "kept", "ops", "src", "tests", "tools"}
    assert list((repo / "tools").iterdir()) == [repo / "tools/own.py"]


def test_an_edit_to_a_dropped_header_is_kept(tmp_path):
    template, repo = tmp_path / "template", tmp_path / "repo"
    run("git", "clone", "--quiet", ROOT, template)
    run("git", "checkout", "--quiet", "-B", "main", BEFORE_THE_PLANNER, cwd=template)
    run("copier", "copy", "--defaults", "-dop_name=first", "-dpattern=gather", template, repo)
    derived = "_opsmith/csrc/opsmith/derived"
    append(repo / derived / "grid.h", "// mine\n")
    commit(repo)
    run("git", "rm", "-rq", ".", cwd=template)
    commit(copy_template(template))
    run("copier", "update", "--defaults", cwd=repo)
    assert f"is now in kept/{derived}/grid.h" in run("make", "regen", cwd=repo)
    assert (repo / "kept" / derived / "grid.h").read_text().endswith("// mine\n")
    assert not [name for name in ("grid.h", "sum_over.h") if (repo / derived / name).exists()]


def test_an_update_that_would_drop_files_is_refused(released, tmp_path):
    repo = start(tmp_path)
    for change in ("-dop_name=second", "-dpackage_name=other", "-dmore_ops={}"):
        with pytest.raises(AssertionError, match=r"may hold your edits. .* run `make regen`"):
            update(repo, change)
    assert run("git", "status", "--porcelain", cwd=repo) == ""


def test_a_new_pattern_during_an_update_deletes_nothing(released, tmp_path):
    repo = start(tmp_path)
    update(repo, "-dpattern=custom", "-daten=true")
    assert (repo / "ops/first/aten.cpp").exists()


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
    assert run("git", "status", "--porcelain", "_opsmith/csrc", "src", cwd=repo) == ""
    run("copier", "copy", "--defaults", "-dop_name=late", released, tmp_path / "late")
    assert "channels_last" in (tmp_path / "late/_opsmith/csrc/glue/late/op.h").read_text()
