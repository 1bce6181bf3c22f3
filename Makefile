PYTHON ?= python3
BIN := .venv/bin
# These plugins come with the frameworks, and only slow the start.
PYTEST := $(BIN)/pytest -p no:anyio -p no:huggingface_hub -p no:langsmith_plugin

.PHONY: demo test test-quick test-image test-agents lint bench bench-wide bench-gate fuzz mixes screenshots setup

demo: .venv/run.stamp
	$(BIN)/ci-eval check examples/support

setup: .venv/dev.stamp .venv/oldest.stamp

# Two spare processes keep the cores busy while tests wait. They take one test at a time, so the longest go first.
test: setup
	$(PYTEST) -n $$($(BIN)/python -c 'import os; print(os.cpu_count() + 2)') --dist loadgroup

test-quick: setup
	$(PYTEST) -n auto --dist worksteal -m 'not slow and not agents'

test-image: setup
	$(BIN)/pytest -m image

test-agents: .venv/dev.stamp .venv/agents.stamp
	$(BIN)/pytest -m agents tests/coding_agents tests/mcp

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

fuzz: setup
	FUZZ_EXAMPLES=20000 $(BIN)/pytest -n auto tests/properties tests/truth

mixes: setup
	cd tests && ../$(BIN)/python -m truth.choosing

bench: setup
	$(BIN)/python benchmarks/peer.py
	$(BIN)/python benchmarks/memory.py
	$(BIN)/python benchmarks/lifecycle.py

bench-wide: setup
	$(BIN)/python benchmarks/wide.py
	$(BIN)/python benchmarks/proxy.py
	$(BIN)/python benchmarks/mcp_relay.py
	$(BIN)/python benchmarks/tools.py
	$(BIN)/python benchmarks/worlds.py
	$(BIN)/python benchmarks/kills.py

bench-gate: setup
	$(BIN)/python benchmarks/gate.py
	$(BIN)/python benchmarks/conditions.py
	$(BIN)/python benchmarks/slide.py
	$(BIN)/python benchmarks/reuse_gate.py
	$(BIN)/python benchmarks/blame.py
	$(BIN)/python benchmarks/gate.py --plot docs/images/power.svg

screenshots: setup
	$(BIN)/python scripts/screenshots.py

.venv/run.stamp: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt --editable .
	touch $@

# The wheels let the tests of installation run with no network.
.venv/dev.stamp: .venv/run.stamp requirements-dev.txt
	$(BIN)/pip install --quiet -r requirements-dev.txt
	$(BIN)/pip download --quiet --dest .venv/wheels -r requirements.txt 'flit_core>=3.11,<5'
	touch $@

# The oldest releases of the agent frameworks that are supported.
.venv/oldest.stamp: .venv/run.stamp tests/worker/oldest/requirements.txt
	$(PYTHON) -m venv --clear .venv/oldest
	.venv/oldest/bin/pip install --quiet -r tests/worker/oldest/requirements.txt
	touch $@

.venv/agents.stamp: tests/coding_agents/package.json
	mkdir -p .venv/agents
	cp $< .venv/agents
	npm install --prefix .venv/agents --no-package-lock --no-audit --no-fund
	touch $@
