PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest -n auto --dist loadfile
KERNEL_TESTS := $(wildcard $(addprefix tests/,text network readers labelling models training))
OLDEST := $(CURDIR)/.venv/oldest

.PHONY: demo test test-bounds test-oldest lint wheel-check bench ready

demo: .venv/has-package
	$(BIN)/weibo-weak demo

test: .venv/has-dev
	$(PYTEST)

test-bounds: .venv/has-dev
	NUMBA_BOUNDSCHECK=1 $(PYTEST) $(KERNEL_TESTS)

# The oldest libraries lie in a folder of their own, which comes before the environment's.
# They lack the pytest plug-ins that their newer releases announce.
test-oldest: .venv/has-oldest
	export PYTHONPATH="$(OLDEST):$(CURDIR)" NUMBA_CACHE_DIR="$(OLDEST)/kernels" && \
	$(BIN)/python -c "import numba; print('Numba', numba.__version__)" && \
	rm -rf "$(OLDEST)/demo-run" && $(BIN)/weibo-weak demo --out "$(OLDEST)/demo-run" && \
	PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(PYTEST) -p xdist.plugin $(KERNEL_TESTS) tests/test_jit.py tests/store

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

ready: .venv/has-package
	$(BIN)/python pipelines/ready/build.py "$(CORPORA)" $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

# pip writes no bytecode for an editable install, and Python may be told not to write any later.
.venv/has-package: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	$(BIN)/python -m compileall -q weibo_weak
	touch $@

.venv/has-oldest: .venv/has-dev .ci/oldest.py
	rm -rf "$(OLDEST)"
	$(BIN)/python .ci/oldest.py > .venv/oldest.txt
	$(BIN)/python -m pip install --quiet --no-compile --no-warn-conflicts --target "$(OLDEST)" \
		--requirement .venv/oldest.txt
	touch $@

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	$(BIN)/python -m compileall -q weibo_weak
	touch $@
