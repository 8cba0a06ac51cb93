PYTHON ?= python3
BIN := .venv/bin

.PHONY: rehearse install test test-slow lint

rehearse: install
	$(BIN)/relbot rehearse

install: .venv/installed

test: .venv/installed-for-tests
	$(BIN)/pytest --numprocesses=logical --maxprocesses=8 --dist=worksteal

test-slow: .venv/installed-for-tests
	$(BIN)/pytest -m slow

lint: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports
	$(BIN)/relbot generate --check

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("relbot needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-for-tests: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[test,lint]'
	touch $@ .venv/installed
