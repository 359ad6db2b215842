PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test check lock

run: .venv/.base
	$(BIN)/deertrail demo

test: .venv/.dev
	$(BIN)/pytest -n 2 --dist loadfile

check: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pins the dependencies again after a change to pyproject.toml. Needs uv.
lock:
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate pyproject.toml --all-extras --group dev -o requirements/dev.txt
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate pyproject.toml -c requirements/dev.txt -o requirements/base.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.%: requirements/%.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-deps -r $< -e .
	touch $@
