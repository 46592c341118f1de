PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: run demo test record lint bench bytecode

run: .venv/for-running bytecode
	$(BIN)/rssnetwork serve $(ARGS)

demo: .venv/for-running bytecode
	$(BIN)/rssnetwork demo $(ARGS)

test: .venv/for-developing bytecode
	$(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4 --dist worksteal $(ARGS)

# Runs the real programs that the environment names, and keeps their answers. See docs/publishing.md.
record: .venv/for-developing bytecode
	RECORD=1 bash .ci/with-postgres $(BIN)/pytest --quiet tests/publisher/test_programs.py -k real $(ARGS)

lint: .venv/for-developing
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/djlint app/templates
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/for-running bytecode
	$(BIN)/python -m benchmarks $(ARGS)

# As pip does for a wheel. Where Python may not write its cache, each command would compile the hub again.
bytecode: | $(BIN)/python
	@$(BIN)/python -m compileall -q app jobs migrations

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "The hub needs Python 3.11 or newer; try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/for-running: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[demo]'
	@touch $@

.venv/for-developing: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/for-running
