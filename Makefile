PYTHON ?= python3
BIN := .venv/bin
MIN_PYTHON := 3.15

# Stops with the advice $(2) unless the interpreter $(1) is at least MIN_PYTHON.
require_version = $(1) -c 'import sys; sys.exit(sys.version_info < tuple(map(int, "$(MIN_PYTHON)".split("."))))' || \
  { echo "ukgen needs Python $(MIN_PYTHON) or later, but $(1) is: $$($(1) --version 2>&1). $(2)" >&2; exit 2; }

.PHONY: verify test test-targets lint bench wheel

verify: .venv/.core
	$(BIN)/ukgen verify

test: .venv/.test
	$(BIN)/pytest --quiet --numprocesses auto --dist worksteal -r fE -m "not targets"

test-targets: .venv/.test
	$(BIN)/pytest --quiet --numprocesses auto --dist loadfile -r fE -m targets

lint: .venv/.test .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/ukgen generate --check

bench: .venv/.test .venv/.models
	benchmarks/install.sh
	$(BIN)/python -m benchmarks $(ARGS)

wheel: .venv/.wheel
	$(BIN)/python -m ukgen.wheel

.venv/.core: pyproject.toml
	@test -x $(BIN)/pip || { $(call require_version,$(PYTHON),Run: make PYTHON=python$(MIN_PYTHON)); }
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(call require_version,$(BIN)/python,Delete .venv and run make again.)
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.test .venv/.lint .venv/.models .venv/.wheel: .venv/.%: .venv/.core
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
