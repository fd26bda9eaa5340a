PYTHON ?= python3
TORCH ?= torch
EXAMPLE ?= snake

BIN := $(CURDIR)/.venv/bin
# Two workers keep two cores busy between builds. Spinning threads would starve each other.
PYTEST := OMP_WAIT_POLICY=passive $(BIN)/pytest --numprocesses 2 --dist worksteal
READY := .venv/ready
# Other compilers, and a compiler cache. Without micromamba some tests skip, and all take longer.
TOOLKITS := $(if $(shell command -v micromamba),.venv/cuda-12.4/bin/nvcc .venv/cuda-12.8/bin/nvcc \
	.venv/gcc-11 .venv/gcc-14 .venv/ccache)
SOURCE := $(or $(wildcard benchmarks/$(EXAMPLE)),examples/$(EXAMPLE))
DEMO := build/$(EXAMPLE)
CXX_FILES = git ls-files -z --cached --others --exclude-standard '*.h' '*.cpp' '*.cu' '*.cuh' | xargs -0

.PHONY: test quick lint format demo example

test: lint $(TOOLKITS)
	$(PYTEST) $(ARGS)

# The tests that compile nothing.
quick: lint
	$(PYTEST) -m "not builds" $(ARGS)

# The source's Python is part of generated repos, so tests/test_style.py runs mypy on it there.
lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(CXX_FILES) $(BIN)/clang-format --dry-run --Werror

format: $(READY)
	$(BIN)/ruff format
	$(BIN)/ruff check --fix
	$(CXX_FILES) $(BIN)/clang-format -i

# Renders one example or benchmark into build/, to read or to work in.
example: $(READY)
	mkdir -p $(DEMO)
	cp -R $(SOURCE)/. $(DEMO)
	$(BIN)/copier copy --quiet --defaults --overwrite --vcs-ref HEAD \
		--data-file $(DEMO)/answers.yml . $(DEMO)

demo: example
	cd $(DEMO) && $(BIN)/python _opsmith/tools/editable.py
	cd $(DEMO) && PYTHONPATH=src:_opsmith $(BIN)/python _opsmith/benchmarks/run.py \
		--smallest --dtypes float32 --peers eager

.venv/ccache: | $(READY)
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge ccache

.venv/gcc-%: | $(READY)
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge gxx=$*

.venv/cuda-%/bin/nvcc: | $(READY)
	micromamba create --yes --quiet --prefix $(CURDIR)/.venv/cuda-$* --channel conda-forge \
		cuda-version=$* cuda-nvcc-tools cuda-nvcc-dev_linux-64 cuda-nvcc-impl cuda-cudart-dev \
		cuda-cudart-static cuda-cccl

$(READY): requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install "$(TORCH)" --requirement requirements.txt
	touch $@
