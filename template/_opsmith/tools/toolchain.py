"""Finds torch and the compilers, as settings for CMake. What cannot work is refused in one line."""

import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

Settings = dict[str, str]

OLDEST_TORCH = (2, 10)
OLDEST_NVCC = (12, 4)
OLDEST_GPU = 70  # kernels take __grid_constant__ parameters
USUAL_ARCHITECTURES = "7.5 8.0 9.0+PTX"
OR_CPU = "or set OPSMITH_CUDA=0 to build for the CPU only."
# CMake would read these variables only in a new build folder.
FLAGS = {"CXXFLAGS": "CXX_FLAGS", "CUDAFLAGS": "CUDA_FLAGS", "LDFLAGS": "MODULE_LINKER_FLAGS"}


def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    if not shutil.which(command[0]):  # an import may be on another machine than the last build
        sys.exit(f"The build needs {command[0]}, which is not here. Run `make build`.")
    return subprocess.run(
        command, text=True, errors="replace", stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )


def find_torch() -> Settings:
    """Importing torch would take seconds, so this reads its files."""
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        sys.exit(f"This build needs torch in {sys.executable}. Install it, or run `make build`.")
    folder = Path(spec.origin).parent
    version = re.findall(r"__version__ = .([^+'\"]+)", (folder / "version.py").read_text())[0]
    if tuple(map(int, version.split(".")[:2])) < OLDEST_TORCH:
        sys.exit(f"This build needs torch 2.10 or later, and {folder} is {version}. Upgrade it.")
    # conda-forge keeps the headers in its prefix, beside the folder that really holds the library.
    candidates = [folder / "include", (folder / "lib/libc10.so").resolve().parents[1] / "include"]
    includes = [path for path in candidates if (path / "torch/csrc/stable/c/shim.h").exists()]
    if not includes:
        sys.exit(f"The torch in {folder} came without its headers. Install it from PyPI or conda.")
    return {
        "OPSMITH_TORCH_INCLUDE": str(includes[0]),
        "OPSMITH_TORCH_LIB": str(folder / "lib"),
        "OPSMITH_TORCH_VERSION": version,
    }


def program_in(variable: str) -> list[str]:
    """The command that a variable holds, such as `ccache g++`. Empty if it is not set."""
    command = shlex.split(os.environ.get(variable, ""))
    if not command:
        return []
    if not (path := shutil.which(command[0])):
        sys.exit(f"{variable} is {command[0]}, which is not a program. Correct it, or unset it.")
    return [os.path.abspath(path), *command[1:]]


def find_cxx() -> list[str]:
    if command := program_in("CXX"):
        return command
    if path := shutil.which("g++") or shutil.which("c++"):
        return [path]
    sys.exit("This build needs a C++20 compiler. Install g++, or name another in CXX.")


def find_nvcc() -> list[str]:
    if os.environ.get("OPSMITH_CUDA") == "0":
        return []
    if command := program_in("CUDACXX"):
        return command
    for variable in ("CUDA_HOME", "CUDA_PATH"):
        if home := os.environ.get(variable):
            if path := shutil.which("nvcc", path=os.path.abspath(f"{home}/bin")):
                return [path]
            sys.exit(f"{variable} is {home}, which has no bin/nvcc. Correct or unset it, {OR_CPU}")
    path = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
    return [path] if path else []


def nvcc_version(nvcc: list[str]) -> str:
    found = re.search(r"release (\d+)\.(\d+)", run(*nvcc, "--version").stdout)
    if not found:
        sys.exit(f"{nvcc[0]} does not run. Set CUDA_HOME to a working toolkit, {OR_CPU}")
    version = ".".join(found.groups())
    if tuple(map(int, found.groups())) < OLDEST_NVCC:
        sys.exit(
            f"{nvcc[0]} is nvcc {version}, and this build needs 12.4 or later. "
            f"Set CUDA_HOME to a newer toolkit, {OR_CPU}"
        )
    return version


def gpus_present() -> list[str]:
    if not shutil.which("nvidia-smi"):
        return []
    listed = run("nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader")
    return [] if listed.returncode else re.findall(r"^\d+\.\d$", listed.stdout, re.MULTILINE)


def choose_architectures(nvcc: list[str], version: str) -> str:
    """In CMake's spelling: 90-real is machine code, 90-virtual is PTX, and 90 is both."""
    known = sorted(map(int, re.findall(r"sm_(\d+)", run(*nvcc, "--list-gpu-code").stdout)))
    oldest = max(known[0], OLDEST_GPU)
    named = re.findall(r"[^\s,;]+", os.environ.get("TORCH_CUDA_ARCH_LIST", ""))
    chosen: dict[str, str] = {}
    too_old = []
    for name in named or gpus_present() or USUAL_ARCHITECTURES.split():
        if not (parts := re.fullmatch(r"(\d+)\.(\d)([af]?)(\+PTX)?", name)):
            sys.exit(
                f"TORCH_CUDA_ARCH_LIST: '{name}' is not an architecture. "
                'Write numbers, such as "8.0 9.0+PTX".'
            )
        number = int(parts[1] + parts[2])
        if number < oldest:
            too_old.append(number)
        elif number in known:
            chosen[name] = f"{number}{parts[3]}{'' if parts[4] else '-real'}"
        else:
            # The driver compiles PTX for a GPU that is newer than the compiler.
            below = max(each for each in known if each < number)
            chosen[f"{name} (as {below / 10} PTX)"] = f"{below}-virtual"
    # An old card beside a newer one usually only drives the screen.
    if too_old and (named or not chosen):
        gpu = f"Compute capability {too_old[0] / 10} is too old"
        if too_old[0] < OLDEST_GPU:
            sys.exit(
                f"{gpu}: the kernels need 7.0. Name a newer one in TORCH_CUDA_ARCH_LIST, {OR_CPU}"
            )
        sys.exit(f"{gpu} for nvcc {version}. Set CUDA_HOME to a CUDA 12 toolkit, {OR_CPU}")
    print(f"nvcc {version}, for the CUDA architectures: {' '.join(chosen)}", flush=True)
    return ";".join(dict.fromkeys(chosen.values()))


def find_compilers() -> Settings:
    cxx, nvcc = find_cxx(), find_nvcc()
    settings = {"CMAKE_CXX_COMPILER": ";".join(cxx), "OPSMITH_WITH_CUDA": "ON" if nvcc else "OFF"}
    settings |= {f"CMAKE_{to}": os.environ[name] for name, to in FLAGS.items() if os.getenv(name)}
    if not nvcc:
        print(
            "Building for the CPU only: nvcc was not found, or OPSMITH_CUDA is 0. "
            "For CUDA kernels, put nvcc on PATH or set CUDA_HOME, leave OPSMITH_CUDA unset, "
            "and build again.",
            flush=True,
        )
        return settings
    version = nvcc_version(nvcc)
    hosts = program_in("CUDAHOSTCXX") or program_in("NVCC_CCBIN") or cxx
    return settings | {
        "CMAKE_CUDA_COMPILER": ";".join(nvcc),
        "CMAKE_CUDA_HOST_COMPILER": next(filter(None, map(shutil.which, reversed(hosts)))),
        "CMAKE_CUDA_ARCHITECTURES": choose_architectures(nvcc, version),
        "OPSMITH_NVCC_VERSION": version,  # so that an upgrade in place builds anew
    }


def try_compilers(settings: Settings) -> None:
    """CMake would meet the same faults, and report each in a page of output."""
    with tempfile.TemporaryDirectory() as folder:
        cxx = settings["CMAKE_CXX_COMPILER"].split(";")
        source, program = Path(folder, "probe.cpp"), Path(folder, "probe")
        source.write_text("#include <version>\nstatic_assert(__cpp_concepts);\nint main() {}\n")
        if run(*cxx, "-std=c++20", "-fsyntax-only", source).returncode:
            sys.exit(f"{cxx[-1]} does not compile C++20. Name g++ 11 or later in CXX.")
        if settings["OPSMITH_WITH_CUDA"] == "OFF":
            return
        host = settings["CMAKE_CUDA_HOST_COMPILER"]
        nvcc = [*settings["CMAKE_CUDA_COMPILER"].split(";"), "-ccbin", host]
        nvcc += shlex.split(settings.get("CMAKE_CUDA_FLAGS", ""))
        headers = ["-x", "cu", "-include", "cuda_bf16.h", "-E"]
        for options in (headers, ["--no-device-link"]):
            tried = run(*nvcc, "-std=c++20", *options, source, "-o", program)
            if tried.returncode:
                sys.exit(f"{explain(tried.stdout, settings)}, {OR_CPU}")


def explain(output: str, settings: Settings) -> str:
    nvcc = f"nvcc {settings['OPSMITH_NVCC_VERSION']}"
    host = settings["CMAKE_CUDA_HOST_COMPILER"]
    if newest := re.search(r"gcc versions later than (\d+)", output):
        return f"{host} is too new for {nvcc}. Set CUDAHOSTCXX to g++ {newest[1]} or older"
    if missing := re.search(r"([\w/.]+): No such file|cannot find -l(\w+)", output):
        return (
            f"The toolkit of {nvcc} lacks {missing[2] or missing[1]}. "
            "Install its cudart and cccl development packages, set CUDA_HOME to a whole toolkit"
        )
    first = re.search(r".*(?:error|fatal).*|.*", output.strip())
    return f"{nvcc} fails with {host}: {first and first[0]}. Change CUDA_HOME or CUDAHOSTCXX"
