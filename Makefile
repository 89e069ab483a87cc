# Needs only Python: the version in .python-version, or any from 3.12. Everything is installed into $(VENV).
PYTHON ?= python3
VENV ?= .venv
OUT ?= results
BIN := $(VENV)/bin

# The extra that brings CuPy, for gpu-check where $(PYTHON) lacks it: cuda12 or cuda13.
CUDA ?= cuda13

.PHONY: demo test lint bench gpu-check

demo: $(VENV)/has-gpusbm
	$(BIN)/gpusbm estimate --n 1e6 --k 2 --a 30 --b 10 --scale sparse --trials 8

# The workers fill the cores, so an idle thread of BLAS must not spin.
test: $(VENV)/has-test
	OPENBLAS_THREAD_TIMEOUT=4 $(BIN)/python -m pytest -n auto --maxprocesses 8 --dist worksteal

lint: $(VENV)/has-test $(VENV)/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/has-bench
	$(BIN)/python -m benchmarks --out $(OUT)

# A Python that has CuPy is used as it is, since a machine with a GPU may have no network.
gpu-check:
	python=$(PYTHON); \
	if ! $$python -c 'import importlib.util as u; exit(not u.find_spec("cupy"))'; then \
		$(MAKE) $(VENV)/has-test $(VENV)/has-$(CUDA) || exit; python=$(BIN)/python; \
	fi; \
	PYTHONPATH=.:kernels $$python -m benchmarks.gpu_check --out $(OUT)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-gpusbm: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[$*]"
	touch $@
