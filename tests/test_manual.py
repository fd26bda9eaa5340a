"""The manual's commands and code work as they are written, and its links lead somewhere."""

import re
import shlex

import pytest

from rendering import EXAMPLES, ROOT, commit, copy_template, environment_with_torch, run

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/README.md")]


def script_of(page, template):
    """A block that starts with a file's name is written to it. Other sh and python blocks run."""
    lines = ["set -ex"]
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.M | re.S):
        if name := re.match(r"(?:#|//) (\S+\.\w+)\n", text):
            lines.append(f"printf %s {shlex.quote(text)} > {name[1]}")
        elif language == "sh":
            lines.append(text.replace("path/to/opsmith", str(template)))
        elif language == "python":
            lines.append(f"python -c {shlex.quote(text)}")
    return "\n".join(lines)


def follow(page, tmp_path, **variables):
    template = commit(copy_template(tmp_path / "opsmith"))
    path = environment_with_torch(tmp_path / "env")
    (tmp_path / "work").mkdir(exist_ok=True)
    script = script_of(ROOT / "docs" / page, template)
    return run("bash", "-c", script, cwd=tmp_path / "work", PATH=path, **variables)


@pytest.mark.builds
def test_the_tutorial(tmp_path):
    output = follow("tutorial.md", tmp_path, OPSMITH_CUDA="0")
    for printed in re.findall(
        r"^```text\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text(), re.M | re.S
    ):
        assert printed in output
    assert len(re.findall(r"\d+ passed", output)) == 2
    assert list(tmp_path.glob("work/shrink/dist/shrink_ops-*-py3-none-*.whl"))


@pytest.mark.builds
def test_porting(tmp_path):
    assert " passed" in follow("porting.md", tmp_path)


@pytest.mark.builds
def test_in_an_existing_project(tmp_path):
    own = {
        "pyproject.toml": "[project]\nname = 'mine'\n",
        ".gitignore": ".env\n",
        "tests/conftest.py": "",
        "tests/test_shrink.py": "def test_mine():\n    assert __import__('my_kernels').shrink\n",
    }
    (tmp_path / "work/tests").mkdir(parents=True)
    for name, text in own.items():
        (tmp_path / "work" / name).write_text(text)
    output = follow("existing-project.md", tmp_path, OPSMITH_CUDA="0")
    assert "tensor([0., 0.])" in output and re.search(r"= 1 passed in", output)
    assert all((tmp_path / "work" / name).read_text() == text for name, text in own.items())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    prose = re.sub(r"```.*?```|`[^`\n]*\]\([^`\n]*`", "", page.read_text(), flags=re.S)
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def test_every_page_and_example_is_listed():
    readme, examples = ((ROOT / name).read_text() for name in ("README.md", "examples/README.md"))
    assert all(f"(docs/{page.name})" in readme for page in ROOT.glob("docs/*.md"))
    assert all(f"]({name})" in examples for name in EXAMPLES)
