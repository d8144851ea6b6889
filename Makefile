PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
NATIVE := $(wildcard $(addprefix src/fastkernel/_core/native/*.,pyx pxi h))
CYTHON := $(filter-out %.h,$(NATIVE))

.PHONY: demo test test-sklearn sanitize lint bench docs clean

demo: .venv/built
	$(BIN)/python examples/digits.py

test: .venv/built .venv/with-test
	$(BIN)/pytest -q -n auto --maxprocesses 8 --dist loadgroup $(ARGS)

test-sklearn: .venv/built .venv/with-test
	$(BIN)/python -m tests.sklearn_suite $(ARGS)

# Builds apart from the core in src, with GCC. Python itself frees little at exit, so leaks are left
# to tests/test_process.py.
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-wrapv -g1
sanitize: .venv/built .venv/with-test
	rm -rf build/sanitized build/lib.* build/temp.*
	CFLAGS="$(SANITIZE)" LDFLAGS="$(SANITIZE)" FASTKERNEL_REQUIRE_NATIVE=1 \
		$(BIN)/python -m pip install -q --no-deps --target build/sanitized .
	rm -rf build/lib.* build/temp.*
	PYTHONPATH=$(CURDIR)/build/sanitized PYTHONMALLOC=malloc \
		LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
		$(BIN)/pytest -q -n auto --maxprocesses 8 -m "not resources" -k "not numpy" $(ARGS)

lint: .venv/built .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint $(CYTHON)
	$(BIN)/mypy

bench: .venv/built .venv/with-bench
	$(BIN)/pytest benchmarks -q -rs -W default --benchmark-quiet $(ARGS)

docs: .venv/built .venv/with-test
	$(BIN)/python docs/reference.py
	$(BIN)/python docs/pictures.py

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
