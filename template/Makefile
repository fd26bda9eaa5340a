# Builds against the torch at hand. An active environment is used as it is. Otherwise .venv is
# made, which sees the system's torch, or installs TORCH if there is none.
PYTHON ?= python3
TORCH ?= torch

IN_ENV := $(shell $(PYTHON) -c "import os, sys; \
	print(sys.prefix != sys.base_prefix or os.path.isdir(sys.prefix + '/conda-meta'))")
ifeq ($(IN_ENV),True)
PY := $(PYTHON)
else
PY := .venv/bin/python
VENV := $(PY)
endif
TOOLS := _opsmith/tools
# Installs what is missing, with pip or uv.
NEED := $(PY) $(TOOLS)/install.py
BIN = $(shell $(PY) -c "import sysconfig; print(sysconfig.get_path('scripts'))")
CXX_FILES = find _opsmith/csrc ops -name '*.h' -o -name '*.cpp' -o -name '*.cu' -o -name '*.cuh'

.PHONY: build test bench wheel lint format linters regen clean

build: | $(VENV)
	@$(PY) $(TOOLS)/migrate.py
	@$(NEED) --unless torch "$(TORCH)"
	@$(NEED) "scikit-build-core>=1.1" cmake ninja pyyaml numpy "pytest>=8.4"
	@$(PY) $(TOOLS)/editable.py
	@$(NEED) --editable

# For instance: make test ARGS="--require-cuda -k layout"
test: build
	$(PY) -m pytest $(ARGS)

bench: build
	@$(NEED) matplotlib tabulate tqdm
	PYTHONPATH=_opsmith $(PY) _opsmith/benchmarks/run.py $(ARGS)

# An sdist, and from it a wheel, in dist/.
wheel: build
	@$(NEED) build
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
	@$(NEED) ruff mypy clang-format "copier>=9.19.1"

regen: | $(VENV)
	@$(NEED) "copier>=9.19.1"
	@$(PY) $(TOOLS)/migrate.py
	@$(PY) $(TOOLS)/regen.py

clean:
	rm -rf build

.venv/bin/python:
	$(PYTHON) -m venv --system-site-packages .venv
