"""Loads the compiled libraries, which define the ops and their kernels."""

import subprocess
import sys
import warnings
from pathlib import Path

import torch

PACKAGE = __name__.split(".")[0]
SOURCES = Path(__file__).resolve().parents[1]


def _find_libraries() -> Path:
    """A wheel has them beside its sources. A checkout builds them again if a file has changed."""
    root = SOURCES.parents[1]
    builder = root / "_opsmith/tools/editable.py"
    if (SOURCES / "_cpu.so").exists() or not builder.exists():
        return SOURCES
    built = subprocess.run([sys.executable, builder, "--import"], capture_output=True, text=True)
    if built.returncode:
        raise ImportError(f"{PACKAGE} cannot be imported. {built.stderr.strip()}")
    return root / "build/site" / PACKAGE


def _check_torch_version(record: Path) -> None:
    """Only a package with ATen code is tied to one torch, and has this file."""
    running = torch.__version__.split("+")[0]
    if record.exists() and (built := record.read_text()) != running:
        raise ImportError(
            f"{PACKAGE} uses ATen and was built for torch {built}, not {running}. "
            "In its repo, rebuild it with `pip install --no-build-isolation .`"
        )


BUILT = _find_libraries()
if not (BUILT / "_cpu.so").exists():
    raise ImportError(f"{PACKAGE} is not built. In its repo, run `make build` or `pip install .`")
_check_torch_version(BUILT / "_torch_version.txt")
torch.ops.load_library(str(BUILT / "_cpu.so"))

BUILT_WITH_CUDA = (BUILT / "_cuda.so").exists()
# Beside a torch without CUDA, the CUDA library has no use and cannot load.
if BUILT_WITH_CUDA and torch.version.cuda is not None:
    torch.ops.load_library(str(BUILT / "_cuda.so"))

NAMESPACE = getattr(torch.ops, PACKAGE)
# Registrations last as long as this object.
LIBRARY = torch.library.Library(PACKAGE, "FRAGMENT")


def _alert_nondeterministic(name: str) -> bool:
    """Kernels call this through the dispatcher. Returns whether they must raise."""
    if not torch.are_deterministic_algorithms_enabled():
        return False
    if not torch.is_deterministic_algorithms_warn_only_enabled():
        return True
    warnings.warn(
        f"{name} does not have a deterministic implementation, but you set "
        "'torch.use_deterministic_algorithms(True, warn_only=True)'.",
        stacklevel=2,
    )
    return False


LIBRARY.define("_is_deterministic() -> bool")
LIBRARY.impl(
    "_is_deterministic", torch.are_deterministic_algorithms_enabled, "CompositeExplicitAutograd"
)
LIBRARY.define("_alert_nondeterministic(str name) -> bool")
LIBRARY.impl("_alert_nondeterministic", _alert_nondeterministic, "CompositeExplicitAutograd")
