PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint wheel-check bench

demo: .venv/has-package
	$(BIN)/weibo-weak demo

test: .venv/has-dev
	$(BIN)/pytest -n auto --dist loadfile

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-check: .venv/has-dev
	$(BIN)/python .ci/check_wheel.py

# For example: make bench CORPORA=corpora ARGS="speed --only segment"
bench: .venv/has-bench
	$(BIN)/python -m tests.benchmarks --corpora "$(CORPORA)" $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-package: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
