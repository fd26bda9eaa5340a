"""`make regen`: the glue follows answers.yml, and nothing of the user's is lost."""

import sys

import pytest
import yaml

from rendering import ROOT, append, build, commit, copy_template, render, replace, run, snapshot

MINE = "\n// mine\n"
FIRST = {"op_name": "first", "signature": "(Tensor a, Tensor b)", "more_ops": {"extra": {}}}


@pytest.fixture
def repo(template, tmp_path):
    """Edited, and not in git."""
    render(template, tmp_path, {**FIRST, "layout": "NHWC"})
    for path in ("ops/first/kernel.h", "ops/extra/kernel.h", "README.md"):
        append(tmp_path / path, MINE)
    append(tmp_path / "src/first_ops/__init__.py", "# mine\n")
    project = tmp_path / "pyproject.toml"
    project.write_text(
        project.read_text().replace('dependencies = ["', 'dependencies = ["einops", "')
    )
    return tmp_path


def edit(repo, **changes):
    answers = yaml.safe_load((repo / "answers.yml").read_bytes()) | changes
    kept = {key: value for key, value in answers.items() if value is not None}
    (repo / "answers.yml").write_text(yaml.safe_dump(kept, sort_keys=False))


def check_glue(repo):
    return run(sys.executable, "_opsmith/tools/check_glue.py", cwd=repo)


@pytest.mark.parametrize(
    "changes",
    [
        {"signature": "(Tensor b, Tensor a, float c=1.0)"},
        {"signature": None, "arity": 1, "layout": None},
        {"kernel": "contiguous", "dtypes": ["float32"]},
        {"pattern": "custom", "more_ops": {"extra": {}, "third": {"pattern": "gather"}}},
        {"op_name": "second", "package_name": "other", "more_ops": {"renamed": {}}},
    ],
    ids=lambda changes: " ".join(changes),
)
def test_the_glue_follows_and_the_users_work_stays(template, repo, tmp_path_factory, changes):
    (repo / "src/other/_ops/__pycache__").mkdir(parents=True)  # left by an earlier name
    (repo / "src/other/_ops/__pycache__/a.pyc").touch()
    kernels = sorted(snapshot(repo, "ops/*/*").values())
    edit(repo, **changes)
    with pytest.raises(AssertionError, match="Run `make regen`"):
        check_glue(repo)
    run("make", "regen", cwd=repo)
    check_glue(repo)

    answers = yaml.safe_load((repo / "answers.yml").read_bytes())
    fresh = render(template, tmp_path_factory.mktemp("fresh"), answers)
    for generated in ("_opsmith/**/*", "src/*/_*/**/*", "tests/**/*", "CMakeLists.txt"):
        assert snapshot(repo, generated) == snapshot(fresh, generated)
    assert set(kernels) <= set(snapshot(repo, "ops/*/*").values())
    assert (repo / "ops" / answers["op_name"] / "kernel.h").read_text().endswith(MINE)
    assert (repo / "src" / answers["package_name"] / "__init__.py").read_text().endswith("# mine\n")
    assert (repo / "README.md").read_text() == (fresh / "README.md").read_text() + MINE
    assert "einops" in (repo / "pyproject.toml").read_text()


def test_a_bad_answer_changes_nothing(repo):
    edit(repo, layout="NWHC")
    before = snapshot(repo)
    with pytest.raises(AssertionError, match="layout: 'NWHC' is not a choice"):
        run("make", "regen", cwd=repo)
    assert snapshot(repo) == before


def test_a_conflict_keeps_both_sides(repo):
    readme = repo / "README.md"
    readme.write_text(readme.read_text().replace("Custom PyTorch operators", "My own words"))
    edit(repo, description="New words")
    with pytest.raises(AssertionError, match=r"conflicts marked in: README\.md"):
        run("make", "regen", cwd=repo)
    assert "My own words" in readme.read_text() and "New words" in readme.read_text()


def test_an_edited_test_file_follows_a_rename(repo):
    test = "\n\ndef test_mine():\n    assert 1 + 1 == 2\n"
    append(repo / "tests/test_first.py", test)
    edit(repo, op_name="second")
    run("make", "regen", cwd=repo)
    assert not (repo / "tests/test_first.py").exists()
    assert "TestSecond" in (moved := (repo / "tests/test_second.py").read_text())
    assert moved.endswith(test)


def test_an_unclear_rename_is_refused(repo):
    edit(repo, more_ops={"extra": {}, "twin": {}})
    run("make", "regen", cwd=repo)
    edit(repo, more_ops={"merged": {}})
    with pytest.raises(AssertionError, match="not clear which of extra, twin is now merged"):
        run("make", "regen", cwd=repo)
    (repo / "ops/extra").rename(repo / "ops/merged")
    run("make", "regen", cwd=repo)
    assert (repo / "ops/merged/kernel.h").read_text().endswith(MINE)


def test_it_restores_glue_and_replaces_read_only_files(repo):
    glue = repo / "_opsmith/csrc/glue"
    (glue / "extra/op.h").unlink()
    (glue / "first/op.h").chmod(0o444)
    edit(repo, signature="(Tensor a, Tensor c)")
    run("make", "regen", cwd=repo)
    assert (glue / "extra/op.h").exists() and '"c"' in (glue / "first/op.h").read_text()
    assert (glue / "first/op.h").stat().st_mode & 0o777 == 0o444


def test_a_failure_or_a_kill_at_each_write(repo, tmp_path_factory):
    edit(repo, op_name="second", more_ops={"third": {"arity": 2}}, description="New words")
    output = run(
        sys.executable,
        ROOT / "tests/failing_regen.py",
        tmp_path_factory.mktemp("scratch"),
        cwd=repo,
    )
    assert int(output.split()[-1]) > 50


def test_a_colleague_without_the_template(template, repo):
    replace(repo / ".copier-answers.yml", str(template), "/elsewhere/opsmith")
    edit(repo, layout="NCHW")
    with pytest.raises(AssertionError, match=r"not at /elsewhere/opsmith. Set OPSMITH_TEMPLATE"):
        run("make", "regen", cwd=repo)
    run("make", "regen", cwd=repo, OPSMITH_TEMPLATE=str(template))
    check_glue(repo)
    assert "/elsewhere/opsmith" in (repo / ".copier-answers.yml").read_text()


def test_a_template_with_a_stray_file(tmp_path):
    template = commit(copy_template(tmp_path / "template"))
    (template / "notes.txt").touch()
    run("copier", "copy", "--defaults", "-dop_name=first", template, tmp_path / "repo")
    edit(tmp_path / "repo", arity=2)
    run("make", "regen", cwd=tmp_path / "repo")
    run("copier", "update", "--defaults", cwd=commit(tmp_path / "repo"))
    check_glue(tmp_path / "repo")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "requires: [a > 0]\nrequires: [b > 0]",
            "line 3: requires is given twice, here and in line 2",
        ),
        ("more_ops:\n  g: {}\n  g: {arity: 2}", "line 4: g is given twice"),
        ("tensors:\n  x: [N] nograd", "line 3: this is not YAML"),
        ("sizes: " + "[" * 5000 + "]" * 5000, "nest at most 8 deep"),
        ("a: &a [*a]", "aliases make the answers too large"),
        ("description: " + "x" * 10**6, "larger than 256 KiB"),
        (None, "answers.yml is empty"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_file_that_cannot_be_read_as_meant(repo, text, message):
    (repo / "answers.yml").write_text(
        "# nothing\n" if text is None else f"op_name: first\n{text}\n"
    )
    with pytest.raises(AssertionError, match=message):
        check_glue(repo)


def test_text_stays_text_and_a_blank_is_the_default(repo):
    replace(repo / "answers.yml", "description: Custom PyTorch operators", "description: 1.10")
    replace(repo / "answers.yml", "layout: NHWC", "layout:\nauthor: no\nlicense: 007\naten: no")
    run("make", "regen", cwd=repo)
    check_glue(repo)
    project = (repo / "pyproject.toml").read_text()
    assert all(f'"{text}"' in project for text in ("1.10", "no", "007"))
    assert "Layout::automatic" in (repo / "_opsmith/csrc/glue/first/op.h").read_text()


def test_a_file_with_crlf_and_a_bom_is_the_same_file(repo):
    answers = repo / "answers.yml"
    answers.write_bytes(b"\xef\xbb\xbf" + answers.read_bytes().replace(b"\n", b"\r\n"))
    before = snapshot(repo)
    check_glue(repo)
    run("make", "regen", cwd=repo)
    assert snapshot(repo) == before


@pytest.mark.builds
def test_the_build_stops_and_says_why(repo):
    def refuses(message):
        with pytest.raises(AssertionError, match=message):
            build(repo, OPSMITH_CUDA="0")

    edit(repo, more_ops={}, signature="(Tensor a, Tensor c)", dtypes="float32")
    refuses("answers.yml has changed in .*signature")
    run("make", "regen", cwd=repo)
    refuses("No op lists ops/extra")
    (repo / "ops/extra").rename(repo / "extra")
    refuses("has no member named .b.")
    (repo / "ops/first/kernel.h").write_text("// Opsmith format 99\n")
    edit(repo)
    refuses("kernel.h is for a newer Opsmith")
