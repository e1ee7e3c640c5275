# The python3 that comes with macOS is too old.
IS_RECENT := import sys; sys.exit(sys.version_info < (3, 11))
PYTHON ?= $(shell for each in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$each -c '$(IS_RECENT)' 2>/dev/null && echo $$each && break; done)
BIN := .venv/bin

.PHONY: demo test test-all lint gallery bench simulate beside-ppi mutate wheel-check floor-check

demo: .venv/has-sklearn
	sh scripts/system-packages.sh
	$(BIN)/evalframe report reports/caravan.csv --positive buyer --score score_buyer --id id --miss-cost 10 \
		--title "Who will buy caravan insurance?" -o reports/out/report.html -o reports/out/report.pdf

# The workers fill the cores, so more threads only slow them. test-all has the usual number.
test: .venv/has-dev
	sh scripts/system-packages.sh test
	$(BIN)/python -m compileall -q evalframe
	POLARS_MAX_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist loadgroup

test-all: .venv/has-dev .venv/has-spark .venv/has-duckdb .venv/has-sql build/harnesses/has-tools
	sh scripts/system-packages.sh test spark postgres
	$(BIN)/python -m compileall -q evalframe
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadgroup -m ""

lint: .venv/has-dev .venv/has-sql
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-check: .venv/has-dev
	sh scripts/system-packages.sh
	sh scripts/check-install.sh $(BIN)/python

floor-check: .venv/has-dev
	sh scripts/system-packages.sh spark
	$(BIN)/python -m scripts.check_floors

gallery: .venv/has-dev
	sh scripts/system-packages.sh test
	$(BIN)/python -m scripts.gallery build/gallery

bench: .venv/has-bench .venv/has-sql
	sh scripts/system-packages.sh spark postgres
	$(BIN)/python -m benchmarks $(ONLY)

simulate: .venv/has-bench
	$(BIN)/python -m benchmarks.simulations $(ONLY)

# ppi-python installs a package called `tests`, so it is kept out of .venv.
beside-ppi: .venv/has-bench
	$(BIN)/python -m pip install --quiet --upgrade --target build/ppi ppi-python
	PYTHONPATH=build/ppi $(BIN)/python -m benchmarks.simulations.beside_ppi

mutate: .venv/has-dev
	sh scripts/system-packages.sh test
	$(BIN)/python -m scripts.mutate $(ONLY)

$(BIN)/python:
	@$(or $(PYTHON),false) -c '$(IS_RECENT)' || { echo "evalframe needs Python 3.11 or later. Install it, or set PYTHON."; exit 1; }
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	@touch $@

# The harnesses write the logs that tests read. They pin libraries of their own, so they are kept out of .venv.
build/harnesses/has-tools:
	$(PYTHON) -m venv build/harnesses
	build/harnesses/bin/python -m pip install --quiet --disable-pip-version-check 'inspect-ai~=0.3.299' 'lm-eval~=0.4.13'
	@touch $@
