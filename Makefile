PYTHON ?= python3
BIN := .venv/bin
# The tests start relbot hundreds of times, and it would be compiled anew for each.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: rehearse install test test-slow lint lock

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

# Keeps the versions that still fit; `make lock LOCK=--upgrade` takes the newest.
lock: install
	$(BIN)/uv pip compile pyproject.toml --group build --universal --python-version 3.11 --generate-hashes \
		--no-annotate --custom-compile-command 'make lock' --quiet --output-file requirements-lock.txt $(LOCK)
	$(BIN)/relbot generate

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("relbot needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-for-tests: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[test,lint]'
	touch $@ .venv/installed
