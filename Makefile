PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
PIP_ARGS ?=
ARGS ?=
SIZE ?= 6000
SEED ?= 1

.PHONY: demo test soak lint bench
.DEFAULT_GOAL := test

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-package: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable . $(PIP_ARGS)
	touch $@

.PRECIOUS: $(VENV)/extra-%
$(VENV)/extra-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]' $(PIP_ARGS)
	touch $@

demo: $(VENV)/has-package
	$(BIN)/python example_project/demo.py

test: $(VENV)/extra-test
	$(BIN)/python -m pytest --numprocesses=auto --maxprocesses=4 $(ARGS)

soak: $(VENV)/extra-test
	$(BIN)/python -m tests.soak --size $(SIZE) --seed $(SEED) $(ARGS)

lint: $(VENV)/extra-test $(VENV)/extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/extra-bench
	$(BIN)/python -m benchmarks $(ARGS)
