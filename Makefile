# Needs only Python 3.11 or later. Everything is installed into .venv, at the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin

PAGE := services/phylostream_services/monitor/page

.PHONY: demo test lint lint-page

demo: .venv/demo.installed  ## make demo [PHOTOS=folder]
	$(BIN)/phylostream demo $(if $(PHOTOS),--photos "$(patsubst ~/%,$(HOME)/%,$(PHOTOS))")

test: .venv/dev.installed  ## make test [TESTS="pytest's arguments"]
	$(BIN)/python -m pytest -n 2 $(TESTS)

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-page:  ## the only target that needs Node.js
	npm install --no-package-lock --no-audit --no-fund --ignore-scripts --silent
	npx eslint $(PAGE)
	npx prettier --check $(PAGE)

.venv/%.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --disable-pip-version-check --progress-bar off --constraint constraints.txt --editable ".[$*]"
	touch $@
