PYTHON ?= python3
BIN := .venv/bin
SLOW := install or scheduler or slow or spark

.PHONY: demo test test-slow test-services check-targets lint bench

demo: .venv/.installed
	$(BIN)/packhouse demo

test: .venv/.installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder -m "not (services or $(SLOW))"

test-slow: .venv/.installed-dev
	$(BIN)/pytest -n 2 --dist loadfile -m "($(SLOW)) and not services"

test-services: .venv/.installed-dev
	tests/integrations/jvm/fetch.sh
	$(BIN)/pytest -m services

check-targets: .venv/.installed-dev
	$(BIN)/python tests/check_targets.py

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

bench: .venv/.installed-dev
	$(BIN)/pip install --constraint constraints.txt --editable '.[bench]'
	$(BIN)/python -m benchmarks

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable .
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@ .venv/.installed
