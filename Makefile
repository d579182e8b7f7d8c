PYTHON ?= python3
VENV ?= .venv
PEERS ?= ../shared/peers
BIN = $(VENV)/bin

.PHONY: run install test lint verify bench docs figures

run: install
	$(BIN)/simulate scenarios/average.yaml

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

test: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

verify: install
	$(BIN)/pytest -m verify --numprocesses 2 -rP

bench: install
	$(BIN)/python benchmarks/workload.py $(PEERS)
	$(BIN)/python benchmarks/traces.py $(PEERS)
	$(BIN)/python benchmarks/lrwpan.py $(PEERS)
	$(BIN)/python benchmarks/tsch.py $(PEERS)
	$(BIN)/python benchmarks/tracking.py
	$(BIN)/python benchmarks/steps.py
	$(BIN)/python benchmarks/scale.py
	$(BIN)/python benchmarks/behaviours.py
	$(BIN)/python benchmarks/sweeps.py
	$(BIN)/python benchmarks/tables.py

docs: install
	$(BIN)/simulate schema --markdown > docs/keys.tmp && mv docs/keys.tmp docs/keys.md

figures: install
	$(BIN)/python -m figures
