# Builds against the torch at hand. An active environment is used as it is. Otherwise .venv is
# made, which sees the system's torch, or installs TORCH if there is none.
PYTHON ?= python3
TORCH ?= torch==2.13.0

IN_ENV := $(shell $(PYTHON) -c "import os, sys; \
	print(sys.prefix != sys.base_prefix or os.path.isdir(sys.prefix + '/conda-meta'))")
ifeq ($(IN_ENV),True)
PY := $(PYTHON)
else
PY := .venv/bin/python
VENV := $(PY)
endif
FIND = $(PY) -c "import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, sys.argv[1:])))"
BIN = $(shell $(PY) -c "import sysconfig; print(sysconfig.get_path('scripts'))")
CXX_FILES = find csrc ops -name '*.h' -o -name '*.cpp' -o -name '*.cu' -o -name '*.cuh'

.PHONY: build test bench wheel lint format linters regen clean

build: | $(VENV)
	@$(FIND) torch || $(PY) -m pip install "$(TORCH)"
	@$(FIND) scikit_build_core cmake ninja yaml numpy pytest || \
		$(PY) -m pip install scikit-build-core cmake ninja pyyaml numpy pytest
	@$(PY) tools/build.py

# For instance: make test ARGS="--require-cuda -k layout"
test: build
	$(PY) -m pytest $(ARGS)

bench: build
	@$(FIND) matplotlib tabulate tqdm || $(PY) -m pip install matplotlib tabulate tqdm
	PYTHONPATH=tests $(PY) benchmarks/run.py $(ARGS)

# An sdist, and from it a wheel, in dist/.
wheel: build
	@$(PY) -m pip install --quiet build
	$(PY) -m build --no-isolation --skip-dependency-check

lint: build linters
	$(PY) -m ruff check
	$(PY) -m ruff format --check
	$(PY) -m mypy
	$(CXX_FILES) | xargs "$(BIN)/clang-format" --dry-run --Werror

format: linters
	$(PY) -m ruff format
	$(PY) -m ruff check --fix
	$(CXX_FILES) | xargs "$(BIN)/clang-format" -i

linters: | $(VENV)
	@$(FIND) ruff mypy clang_format copier || $(PY) -m pip install ruff mypy clang-format copier

regen: | $(VENV)
	@$(FIND) copier || $(PY) -m pip install copier
	@$(PY) tools/regen.py

clean:
	rm -rf build

.venv/bin/python:
	$(PYTHON) -m venv --system-site-packages .venv
