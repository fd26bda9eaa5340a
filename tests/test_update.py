"""Applying a changed answers.yml, as a generated README says to, loses nothing of the user's."""

import pytest

from rendering import copy_template, run

GIT = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
APPLY = ["copier", "update", "--defaults", "--vcs-ref", ":current:", "--data-file", "answers.yml"]


def commit(folder):
    for command in (["init"], ["add", "--all"], ["commit", "--message", "Save"]):
        run(*GIT, *command, cwd=folder)


def append(path, text):
    path.write_text(path.read_text() + text)


@pytest.fixture
def repo(tmp_path):
    commit(copy_template(tmp_path / "template"))
    run("copier", "copy", "--defaults", "--data", "op_name=first", "template", "repo", cwd=tmp_path)
    for path in ("ops/first/kernel.h", "README.md", "src/first_ops/__init__.py"):
        append(tmp_path / "repo" / path, "\n# mine\n")
    return tmp_path / "repo"


def change(repo, old, new):
    answers = repo / "answers.yml"
    assert old in answers.read_text()
    answers.write_text(answers.read_text().replace(old, new))
    commit(repo)
    run(*APPLY, cwd=repo)


def assert_nothing_is_lost(repo):
    for path in ("ops/first/kernel.h", "README.md", "src/first_ops/__init__.py"):
        assert (repo / path).read_text().endswith("\n# mine\n")


@pytest.mark.parametrize(
    ("old", "new", "path", "expected"),
    [
        ("arity: 1", "arity: 2", "csrc/ops/first/op.h", "x1"),
        ("signature: ''", "signature: (Tensor a, Tensor b)", "csrc/ops/first/op.h", '"b"'),
        ("op_name: first", "op_name: second", "ops/second/kernel.h", "forward"),
        ("pattern: pointwise", "pattern: custom", "ops/first/cuda.cu", "__global__"),
        ("more_ops: {}", "more_ops: {extra: {}}", "ops/extra/kernel.h", "forward"),
        ("package_name: first_ops", "package_name: other", "src/other/__init__.py", "_ops"),
    ],
)
def test_the_glue_follows_and_the_users_files_stay(repo, old, new, path, expected):
    if old.startswith("signature"):
        old, new = f"{old}\narity: 1", f"{new}\narity: 2"
    change(repo, old, new)
    assert expected in (repo / path).read_text()
    assert_nothing_is_lost(repo)


def test_a_bad_answer_changes_nothing(repo):
    with pytest.raises(AssertionError, match="layout: 'NWHC' is not a choice"):
        change(repo, "layout: auto", "layout: NWHC")
    assert run("git", "status", "--porcelain", cwd=repo) == ""
