PYTHON ?= python3
BIN := .venv/bin
TESTED_EXTRAS := --extra postgres --extra mysql --extra s3 --extra otel --extra temporal
STUDIO_PAGE := src/deertrail/api/static/index.html

.PHONY: bench faults run test check check-studio studio lock

run: .venv/.base studio
	$(BIN)/deertrail demo

faults: .venv/.dev
	nice $(BIN)/python -m tests.faults.storm $(ARGS)

test: .venv/.dev studio
	$(BIN)/pytest -n 3 --dist loadfile

check: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check-studio: .venv/.dev studio/node_modules/.package-lock.json
	cd studio && npm run -s check && npm test -s

# Without Node.js everything else still works, and the server's first page says how to get the Studio.
studio:
	@if command -v npm >/dev/null; then $(MAKE) -s $(STUDIO_PAGE) || echo "The Studio was not built: it needs Node.js 20.19 or newer."; \
	else echo "npm was not found, so the Studio is left out. Install Node.js 20.19 or newer to get it."; fi

bench: .venv/.dev .venv/.bench
	$(BIN)/python -m benchmarks $(PARTS)

# Pins the dependencies again after a change to pyproject.toml. Needs uv.
lock:
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate pyproject.toml $(TESTED_EXTRAS) --group dev -o requirements/dev.txt
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate pyproject.toml -c requirements/dev.txt -o requirements/base.txt
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate --group bench -c requirements/dev.txt -o requirements/bench.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.%: requirements/%.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-deps -r $< -e .
	touch $@

studio/node_modules/.package-lock.json: studio/package-lock.json
	cd studio && npm ci --ignore-scripts

$(STUDIO_PAGE): studio/node_modules/.package-lock.json studio/index.html studio/vite.config.ts $(shell find studio/src -type f)
	cd studio && npm run -s build -- --logLevel warn
