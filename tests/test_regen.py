"""`make regen`: the glue follows answers.yml, and nothing of the user's is lost."""

import sys

import pytest
import yaml

from rendering import append, build, commit, copy_template, render, run

MINE = "\n// mine\n"
FIRST = {"op_name": "first", "signature": "(Tensor a, Tensor b)", "more_ops": {"extra": {}}}


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return commit(copy_template(tmp_path_factory.mktemp("released")))


@pytest.fixture
def repo(released, tmp_path):
    """Edited, and not in git."""
    render(released, tmp_path, {**FIRST, "layout": "NHWC"})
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


def snapshot(repo, pattern="**/*"):
    return {
        path.relative_to(repo): path.read_bytes() for path in repo.glob(pattern) if path.is_file()
    }


def check_glue(repo):
    return run(sys.executable, "tools/check_glue.py", cwd=repo)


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
def test_the_glue_follows_and_the_users_work_stays(released, repo, tmp_path_factory, changes):
    kernels = sorted(snapshot(repo, "ops/*/*").values())
    edit(repo, **changes)
    with pytest.raises(AssertionError, match="Run `make regen`"):
        check_glue(repo)
    run("make", "regen", cwd=repo)
    check_glue(repo)

    answers = yaml.safe_load((repo / "answers.yml").read_bytes())
    fresh = render(released, tmp_path_factory.mktemp("fresh"), answers)
    for generated in ("csrc/**/*", "src/*/_*/*", "tests/**/*", "CMakeLists.txt"):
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
