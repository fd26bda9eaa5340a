"""Copies a built repo, for a test that edits its Python files."""

import shutil


def copy_built(repo, folder):
    """The copy has the libraries, so it compiles nothing while its kernels are unchanged."""

    def ignore(parent, names):
        return ["tools"] if parent == str(repo / "build") else []

    return shutil.copytree(repo, folder / repo.name, ignore=ignore)
