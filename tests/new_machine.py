"""A machine with only what the README asks for, and a package index of the build's tools."""

import importlib.metadata
import importlib.util
import shutil
import sys
import zipfile
from pathlib import Path

from rendering import run

PROGRAMS = ["git", "make", "g++", "as", "ld"]  # g++ itself runs the last two
TOOLS = ["scikit-build-core", "cmake", "ninja", "pyyaml", "numpy", "pytest"]
TORCH = "torch torchgen functorch filelock fsspec jinja2 markupsafe mpmath networkx sympy".split()
TORCH += ["setuptools", "typing_extensions"]


def make_index(folder):
    """Its torch is a link to the one at hand, which spares each environment gigabytes."""
    run(sys.executable, "-m", "pip", "download", "--dest", folder / "wheels", *TOOLS)
    (folder / "torch").mkdir()
    for spec in filter(None, map(importlib.util.find_spec, TORCH)):
        path = Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
        (folder / "torch" / path.name).symlink_to(path)
    version = importlib.metadata.version("torch")
    files = {
        "METADATA": f"Metadata-Version: 2.1\nName: torch\nVersion: {version}\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    with zipfile.ZipFile(folder / f"wheels/torch-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr("torch.pth", str(folder / "torch"))
        for name, text in files.items():
            wheel.writestr(f"torch-{version}.dist-info/{name}", text)
    return folder / "wheels"


def variables(folder, index, *more_programs):
    """The environment variables of a shell there. It builds for the CPU."""
    (folder / "bin").mkdir()
    for program in (*PROGRAMS, *more_programs):
        (folder / "bin" / Path(program).name).symlink_to(shutil.which(program))
    (folder / "bin/python3").symlink_to(Path(sys.executable).resolve())
    return {
        "PATH": str(folder / "bin"),
        "OPSMITH_CUDA": "0",
        "PIP_NO_INDEX": "1",
        "PIP_NO_COMPILE": "0",  # pip reads this one inverted
        "PIP_CONFIG_FILE": "/dev/null",
        "PIP_FIND_LINKS": str(index),
        "UV_OFFLINE": "1",
        "UV_FIND_LINKS": str(index),
        "UV_CACHE_DIR": str(folder / "cache"),
    }
