"""The build backend that pip and uv call: scikit-build-core, with this repo's checks around it."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import scikit_build_core.build as scikit_build

import check_glue
import editable
import toolchain
from repo import ROOT, read_record

Config = dict[str, Any] | None

build_sdist = scikit_build.build_sdist
get_requires_for_build_sdist = scikit_build.get_requires_for_build_sdist
get_requires_for_build_wheel = scikit_build.get_requires_for_build_wheel


def build_wheel(
    wheel_directory: str, config_settings: Config = None, metadata_directory: str | None = None
) -> str:
    """It compiles in a new folder each time, so nothing of an earlier build can get in."""
    check_glue.check()
    settings = toolchain.find_torch() | toolchain.find_compilers()
    toolchain.try_compilers(settings)
    defines = {f"cmake.define.{name}": value for name, value in settings.items()}
    config = defines | (config_settings or {})
    return scikit_build.build_wheel(wheel_directory, config, metadata_directory)


def get_requires_for_build_editable(config_settings: Config = None) -> list[str]:
    return ["cmake>=3.26", "ninja"]


def build_editable(
    wheel_directory: str, config_settings: Config = None, metadata_directory: str | None = None
) -> str:
    """The wheel only puts src/ on the path. Behind it stands a module that explains its absence."""
    editable.update(config=config_settings)
    package = read_record()["package"]
    advice = (
        f"{package} was installed in editable mode from {ROOT}, where it no longer is. "
        "Run `make build` in its new place."
    )
    files = {
        f"_{package}_editable.pth": f"{ROOT / 'src'}\n_{package}_editable\n",
        f"_{package}_editable/{package}.py": f"raise ImportError({advice!r})\n",
    }
    config: dict[str, Any] = {"wheel.cmake": "false", "wheel.packages": []}
    ExactTorch.applies = False  # an import builds again for another torch
    with tempfile.TemporaryDirectory() as folder:
        for target, text in files.items():
            source = Path(folder, Path(target).name)
            source.write_text(text, encoding="utf-8")
            config[f"wheel.force-include.{source}"] = target
        return scikit_build.build_wheel(wheel_directory, config)


class ExactTorch:
    """Adds the torch of the build to a wheel's requirements."""

    applies = True

    def build_state(self, state: str) -> None:
        self.is_wheel = self.applies and state.endswith("wheel")

    def dynamic_metadata(self, settings: Any, project: Any) -> Mapping[str, list[str]]:
        if not self.is_wheel:
            return {"dependencies": []}
        return {"dependencies": [f"torch=={toolchain.find_torch()['OPSMITH_TORCH_VERSION']}"]}

    def dynamic_wheel(self, settings: Any) -> Mapping[str, bool]:
        return {"dependencies": True}
