PYTHON ?= python3
CORES ?= 4
BIN := .venv/bin
BASELINE := tests/baseline/demo

.PHONY: report compare baseline test pytest lint calibrate slurm-test conda-test bench sweep pins

report: .venv/requirements.installed
	$(BIN)/snakemake --cores $(CORES)

# SUMMARY=FILE also writes the comparison as Markdown.
compare: report
	$(BIN)/bothways diff $(BASELINE) reports $(if $(SUMMARY),--markdown "$(SUMMARY)")

# Accepts the demo's present numbers. Read `make compare` first.
baseline: report
	mkdir -p $(BASELINE)
	cp $(addprefix reports/,manifest.json estimates.csv predictions.csv statistics.csv anova.csv) $(BASELINE)

test: lint pytest

pytest: .venv/requirements-dev.installed
	$(BIN)/pytest --numprocesses auto --dist worksteal

lint: .venv/requirements-dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

calibrate: .venv/requirements-dev.installed
	$(BIN)/pytest --numprocesses auto --dist worksteal -m slow

# Needs Slurm's daemons: see docs/cluster.md.
slurm-test: .venv/requirements-dev.installed
	$(BIN)/python -m pip install --quiet --constraint envs/requirements.txt --editable '.[slurm]'
	$(BIN)/pytest -m slurm tests/slurm

# Needs conda 24.7.1 or newer on PATH.
conda-test: .venv/requirements-dev.installed
	$(BIN)/pytest -m conda tests/pipeline/test_conda.py

# Needs R and the packages that docs/performance.md lists. CASES="cars rare" runs just those.
bench: .venv/requirements.installed .venv/peers/installed
	$(BIN)/python -m benchmarks .venv/peers/bin/python $(CASES)

# SEEDS="301 400" fits other models.
sweep: .venv/requirements.installed
	$(BIN)/python -m benchmarks.sweep $(SEEDS)

.venv/peers/installed: benchmarks/requirements.txt
	$(PYTHON) -m venv .venv/peers
	.venv/peers/bin/python -m pip install --quiet --requirement $<
	touch $@

# Needs uv. Keeps the current pins where it can; add UPGRADE=--upgrade to move them.
PIN = uv pip compile pyproject.toml --universal --python-version 3.11 --no-header --no-annotate --quiet $(UPGRADE)
pins:
	$(PIN) -o envs/requirements.txt
	$(PIN) --extra dev -c envs/requirements.txt -o envs/requirements-dev.txt
	sed '/- pip:/q' envs/environment.yaml > envs/environment.part
	sed 's/^/      - /' envs/requirements.txt >> envs/environment.part
	mv envs/environment.part envs/environment.yaml

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "bothways needs Python 3.11 or newer: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

# pip would compile on one core, and the packages' own tests too.
.venv/%.installed: envs/%.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --requirement $<
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	-$(BIN)/python -m compileall -q -j 0 -x /tests/ bothways .venv/lib
	touch $@
