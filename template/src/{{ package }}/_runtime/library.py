"""Loads the compiled libraries, which define the ops and their kernels."""

import importlib.util

import torch

PACKAGE = __name__.split(".")[0]


def _load(name: str) -> bool:
    # An editable install rebuilds a library when the import system looks for it.
    spec = importlib.util.find_spec(f"{PACKAGE}.{name}")
    if spec is not None:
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
