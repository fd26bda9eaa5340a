"""Puts this package's code into the keys of torch.compile's caches on disk.

Those know an op only by its name, but a compiled graph also depends on its fake kernel and on
derivatives in Python. Inductor has one setting for such code: a dict, all of which joins the key.
"""

import hashlib
import sys

from .library import BUILT, PACKAGE, SOURCES


def _digest() -> str:
    """Taken at import, since a file that is edited later is not the code that runs."""
    digest = hashlib.sha256()
    # A compiler may run a kernel to fold a constant, so the libraries count too.
    for path in sorted({*SOURCES.rglob("*.py"), *BUILT.glob("*.py"), *BUILT.glob("*.so")}):
        if path.is_file():  # an editor's lock may be a link to nowhere
            digest.update(path.read_bytes())
    return digest.hexdigest()


ENTRY = {f"{PACKAGE}.<code>": _digest()}
SETTING = "unsafe_marked_cacheable_functions"


def join_cache_key() -> None:
    """Fake kernels call this, as compiling begins. Importing Inductor here would take seconds."""
    if config := sys.modules.get("torch._inductor.config"):
        # Each thread has a copy of the setting, which starts from the default.
        config._config[SETTING].default.update(ENTRY)
        if not ENTRY.items() <= (own := getattr(config, SETTING)).items():
            setattr(config, SETTING, own | ENTRY)


join_cache_key()
