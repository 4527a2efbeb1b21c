PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# The C, and the scripts that are built with it.
SOURCES = $(shell find tf2hlo -name '*.[ch]') tf2hlo/xla/lib/philox.py \
	$(addprefix tf2hlo/xla/host/,executor.py steps.py structures.py) \
	$(wildcard tf2hlo/xla/cpu/runtime/*.py tf2hlo/xla/codegen/routines/*.py)

.PHONY: demo test fuzz lint bench check-gpu bench-gpu

demo: $(VENV)/installed
	$(BIN)/python examples/demo.py

test: $(VENV)/installed
	$(BIN)/python -m pytest -n 2 --dist loadfile

fuzz: $(VENV)/installed
	$(BIN)/python -m tests.fuzz $(FUZZ)

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/installed
	$(BIN)/python benchmark/compare.py $(WORKLOADS)

# These two need CuPy and llvmlite, and neither TensorFlow nor an installation.
check-gpu:
	TF2HLO_TEST_GPU=1 $(PYTHON) -m pytest -n 4 -m '' tests/gpu

bench-gpu:
	$(PYTHON) benchmark/gpu.py $(WORKLOADS)
	$(PYTHON) benchmark/gpu_bandwidth.py

$(VENV)/installed: setup.cfg setup.py $(SOURCES)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	$(BIN)/python -m pip install --quiet --no-deps 'gpflow==2.11.*'
	touch $@
