PYTHON ?= python3
BIN := .venv/bin
SOURCES := $(sort $(shell find protocol jit traces actors drivers javascript checker node api -type f -not -name '*.pyc'))
# A strict editable install links each file, so it is stale once a file is added or removed.
STAMP := .venv/installed-$(shell echo $(SOURCES) | cksum | cut -d' ' -f1)
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check \
	--config-settings editable_mode=strict --editable

# The tests start many interpreters, and each would compile the whole package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test

demo: $(STAMP)
	@$(BIN)/python examples/demo.py

test: $(STAMP)-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q -n auto

$(BIN)/python:
	$(PYTHON) -m venv .venv

$(STAMP): pyproject.toml | $(BIN)/python
	rm -f .venv/installed-*
	$(INSTALL) .
	touch $@

$(STAMP)-test: pyproject.toml | $(BIN)/python
	rm -f .venv/installed-*
	$(INSTALL) '.[test]'
	touch $(STAMP) $@
