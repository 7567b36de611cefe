PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
PIP_INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# Three processes keep two cores busy, because many tests wait for a worker or an engine.
PROCESSES ?= $(shell $(PYTHON) -c 'import os; print(min(os.cpu_count() + 1, 5))')
PYTEST = $(BIN)/python -m pytest -q -n $(PROCESSES) --dist worksteal

.PHONY: demo serve test test-all lint faults bench docs screenshots wheel-check

demo: $(INSTALLED)
	$(BIN)/python manage.py demo

serve: $(INSTALLED)
	$(BIN)/python manage.py serve $(ARGS)

test: $(INSTALLED)-dev
	$(PYTEST) -m "not slow" $(ARGS)

test-all: $(INSTALLED)-dev
	$(PYTEST) $(ARGS)

lint: $(INSTALLED)-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run
	$(BIN)/python manage.py spectacular --validate --fail-on-warn --file /dev/null

faults: $(INSTALLED)-dev
	ARENA_TEST_LONG=1 $(BIN)/python -m pytest -q -s tests/runner/test_faults.py $(ARGS)

bench: $(INSTALLED)-dev
	$(BIN)/python -m tests.benchmarks $(ARGS)

docs: $(INSTALLED)
	$(BIN)/python docs/list_commands.py

screenshots: $(INSTALLED)-dev
	$(BIN)/python docs/screenshots.py

wheel-check: $(INSTALLED)-dev
	$(BIN)/python -m tests.installed

# requirements.txt pins the versions. The first targets install only what running needs, and
# compile nothing.
$(INSTALLED): pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(PIP_INSTALL) --only-binary :all: -c requirements.txt -e .
	touch $@

$(INSTALLED)-dev: $(INSTALLED)
	$(PIP_INSTALL) --prefer-binary -r requirements.txt
	touch $@
