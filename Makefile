PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL ?= $(BIN)/python -m pip install --quiet
PIP_ARGS ?=
ARGS ?=
# The tests wait for much of their time, so more workers than cores pay.
WORKERS ?= 8
SIZE ?= 6000
SEED ?= 1

# Without cached bytecode, each worker and each new process compiles its modules again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-plugins coverage soak fuzz lint bench
.DEFAULT_GOAL := test

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-package: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable . $(PIP_ARGS)
	touch $@

.PRECIOUS: $(VENV)/extra-%
$(VENV)/extra-%: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable '.[$*]' $(PIP_ARGS)
	touch $@

demo: $(VENV)/has-package
	$(BIN)/python example_project/demo.py

test: $(VENV)/extra-test
	$(BIN)/python -m pytest --numprocesses=$(WORKERS) $(ARGS)

test-plugins: $(VENV)/extra-test $(VENV)/extra-plugins
	$(BIN)/python -m pytest --numprocesses=$(WORKERS) tests/plugins $(ARGS)

# Every branch of the code that decides whether a request is sent, kept or lost must be taken by some test.
LOSES_NOTHING = */downloadermiddleware/*,*/throttle/*,*/scheduler/*,*/robotstxt/cache.py,*/robotstxt/pending.py,*/robotstxt/enforcer.py,*/robotstxt/site.py,*/robotstxt/verdicts.py,*/robotstxt/cpu_share.py

coverage: $(VENV)/extra-test $(VENV)/extra-plugins $(VENV)/extra-coverage
	$(BIN)/coverage erase
	$(BIN)/coverage run -m pytest --numprocesses=$(WORKERS) $(ARGS)
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage report --fail-under=97.5
	$(BIN)/coverage report --fail-under=100 --include='$(LOSES_NOTHING)'

soak: $(VENV)/extra-test
	$(BIN)/python -m tests.soak --size $(SIZE) --seed $(SEED) $(ARGS)

fuzz: $(VENV)/extra-fuzz
	$(BIN)/python -m tests.fuzz $(ARGS)

lint: $(VENV)/extra-test $(VENV)/extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/extra-bench
	$(BIN)/python -m benchmarks $(ARGS)
