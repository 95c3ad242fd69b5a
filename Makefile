PYTHON ?= python3
BIN := .venv/bin
# The release that the docs' figures were measured with. For another build, set TORCH.
TORCH ?= torch==2.13.0

.PHONY: run test bench lint install uav-fair

run: install
	$(BIN)/rayjam train

test: install
	$(BIN)/python -m pytest

bench: install
	$(BIN)/python -m benchmarks

# Rebuilds the shipped policy. Its run stays in runs/.
uav-fair: install
	$(BIN)/rayjam train uav-fair-range --out runs/uav-fair-range
	$(BIN)/python -c "import rayjam; from rayjam.config import load_config; \
	rayjam.load_policy('runs/uav-fair-range').under(load_config('uav-fair', ['start=null'])).save('rayjam/jamming/shipped/uav-fair')"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet '$(TORCH)' --editable '.[dev]'
	touch $@
