"""Loads the compiled libraries, which define the ops and their kernels."""

import importlib.util
import sys
import warnings
from pathlib import Path

import torch

PACKAGE = __name__.split(".")[0]


def _check_torch_version() -> None:
    """Only a package with ATen code is tied to one torch, and has this file."""
    running = torch.__version__.split("+")[0]
    for folder in sys.modules[PACKAGE].__path__:
        record = Path(folder, "_torch_version.txt")
        if record.exists() and (built := record.read_text()) != running:
            raise ImportError(
                f"{PACKAGE} uses ATen and was built for torch {built}, not {running}. "
                "In its repo, rebuild it with `pip install --no-build-isolation .`"
            )


def _load(name: str) -> bool:
    # An editable install rebuilds a library when the import system looks for it.
    spec = importlib.util.find_spec(f"{PACKAGE}.{name}")
    if spec is not None:
        _check_torch_version()
        torch.ops.load_library(spec.origin)
    return spec is not None


if not _load("_cpu"):
    raise ImportError(
        f"{PACKAGE} is not built. In its repo, run `make build` or "
        "`pip install --no-build-isolation .`, and do not import it from src/ directly."
    )

BUILT_WITH_CUDA = importlib.util.find_spec(f"{PACKAGE}._cuda") is not None
# Beside a torch without CUDA, the CUDA library has no use and cannot load.
if torch.version.cuda is not None:
    _load("_cuda")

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


LIBRARY.define("_alert_nondeterministic(str name) -> bool")
LIBRARY.impl("_alert_nondeterministic", _alert_nondeterministic, "CompositeExplicitAutograd")
