PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
NATIVE := $(wildcard $(addprefix src/fastkernel/_core/native/*.,pyx pxi h))
CYTHON := $(filter-out %.h,$(NATIVE))

.PHONY: demo test test-sklearn lint bench clean

demo: .venv/built
	$(BIN)/python examples/digits.py

test: .venv/built .venv/with-test
	$(BIN)/pytest -q -n auto --maxprocesses 8 $(ARGS)

test-sklearn: .venv/built .venv/with-test
	$(BIN)/python -m tests.sklearn_suite $(ARGS)

lint: .venv/built .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint $(CYTHON)
	$(BIN)/mypy

bench: .venv/built .venv/with-bench
	$(BIN)/pytest benchmarks -q -rs -W default --benchmark-quiet $(ARGS)

clean:
	rm -rf .venv build dist src/*.egg-info src/fastkernel/_core/native/*.so

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/built: pyproject.toml setup.py $(NATIVE) | $(BIN)/python
	rm -f src/fastkernel/_core/native/*.so
	$(BIN)/python -m pip install -q -e .
	touch $@

# An extra's requirements alone: installing ".[extra]" would compile the core again.
.venv/with-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -c "import tomllib; print(*tomllib.load(open('$<', 'rb'))['project']['optional-dependencies']['$*'], sep='\n')" > $@.txt
	$(BIN)/python -m pip install -q -r $@.txt
	touch $@
