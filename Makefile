PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

# The tests start the command hundreds of times, and each start would compile it again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: bench demo test test-real test-large test-netbox lint system-packages constraints

demo: $(VENV)/.product
	$(BIN)/callsite demo

# One process more than there are cores, since tests also wait.
test: $(VENV)/.dev
	$(BIN)/pytest --numprocesses $$(($$(getconf _NPROCESSORS_ONLN) + 1)) --quiet

# Each test installs the server that it needs under .servers/, once, and starts it on loopback.
test-real: $(VENV)/.dev system-packages
	CALLSITE_THREADS=1 $(BIN)/pytest -m real --numprocesses 2 --dist loadfile --no-loadscope-reorder --quiet --durations 10

# Runs SmolLM3-3B on the embedded engine. The first run downloads 6 GB.
test-large: $(VENV)/.dev
	$(BIN)/pytest -m large --quiet --timeout 0 tests/models/embedded

# Compares the netbox pack's bundled inventory with a real NetBox. The first run takes ten minutes more.
test-netbox: $(VENV)/.dev system-packages
	$(BIN)/pytest -m netbox --quiet --timeout 0 tests/packs/netbox

# One part alone: make bench PARTS="cpu wall". Inspect, LiteLLM and TRACER are installed under .servers/, once.
bench: $(VENV)/.dev
	$(BIN)/python benchmarks/bench.py $(PARTS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

system-packages:
	@sh .ci/system-packages

# Pins the newest versions that pyproject.toml allows.
constraints:
	rm -rf build/pins && $(PYTHON) -m venv build/pins && build/pins/bin/pip install --quiet '.[dev]'
	build/pins/bin/pip freeze --exclude callsite > constraints.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("callsite needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable .
	touch $@

# uv installs these in seconds, where pip takes minutes.
$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt --editable '.[dev]'
	touch $@ $(VENV)/.product
