PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALL = test -x $(BIN)/python || $(PYTHON) -m venv .venv; $(BIN)/python -m pip install --constraint constraints.txt --editable

.PHONY: demo test

demo: .venv/.core
	$(BIN)/bids_dpn_demo demo

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --quiet --numprocesses 2 --dist loadfile

.venv/.core: pyproject.toml constraints.txt
	$(INSTALL) .
	touch $@

.venv/.dev: pyproject.toml constraints.txt
	@echo "Installing the package and its test tools into .venv, which takes a few minutes."
	$(INSTALL) '.[dev]' --quiet
	touch $@
