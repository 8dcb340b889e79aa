PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs setup

demo: setup
	$(BIN)/everypath demo

test: setup
	$(BIN)/pytest -q --numprocesses 3

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/everypath draw --check
	$(BIN)/python tools/rule_tables.py --check

docs: setup
	$(BIN)/everypath draw
	$(BIN)/python tools/rule_tables.py

setup: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@
