PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: run test test-all lint benchmark

run: .venv/installed
	$(BIN)/bnp run all --out report

test: SELECT := -m "not slow"
test test-all: .venv/installed-dev
	$(BIN)/python -m compileall -q bnp perception memory experiments
	$(BIN)/pytest -n 2 --dist loadfile $(SELECT)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed-dev
	$(BIN)/python -m pip install --quiet --editable ".[benchmarks]"
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ .venv/installed
