PYTHON ?= python3
TORCH ?= torch==2.13.0
EXAMPLE ?= snake

BIN := $(CURDIR)/.venv/bin
# Two workers keep two cores busy between builds. Spinning threads would starve each other.
PYTEST := OMP_WAIT_POLICY=passive $(BIN)/pytest --numprocesses 2 --dist worksteal
READY := .venv/ready
DEMO := build/$(EXAMPLE)
CXX_FILES = git ls-files -z --cached --others --exclude-standard '*.h' '*.cpp' '*.cu' '*.cuh' | xargs -0

.PHONY: test quick lint format demo example

test: lint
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

# Renders one example into build/, to read or to work in.
example: $(READY)
	mkdir -p $(DEMO)
	cp -R examples/$(EXAMPLE)/. $(DEMO)
	$(BIN)/copier copy --quiet --defaults --overwrite --vcs-ref HEAD \
		--data-file $(DEMO)/answers.yml . $(DEMO)

# The example is installed beside its source. In .venv it would hide the one that the tests build.
demo: example
	cd $(DEMO) && PATH="$(BIN):$$PATH" $(BIN)/python -m pip install --verbose \
		--no-build-isolation --no-deps --upgrade --target site .
	cd $(DEMO) && PYTHONPATH=site:tests $(BIN)/python benchmarks/run.py \
		--smallest --dtypes float32 --peers eager

$(READY): requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install "$(TORCH)" --requirement requirements.txt
	touch $@
