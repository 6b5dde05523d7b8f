PYTHON ?= python3
VENV ?= .venv
BIN := $(CURDIR)/$(VENV)/bin
READY := $(VENV)/ready
STARVED := $(VENV)/starved-tests
export PATH := $(BIN):$(PATH)

.PHONY: test test-quick lint compiled pytest pytest-side-by-side pytest-starved test-bdd sim-matrix sim-matrix-ci sim-matrix-docker mutants docs pictures site

# The tests that run again mostly wait, and the planted defects use what they leave of the cores.
test: lint pytest-side-by-side test-bdd
	$(MAKE) --jobs 2 --output-sync pytest-starved mutants

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	"$(BIN)/pip" install --quiet --editable '.[dev]'
	touch $@

lint: $(READY)
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"
	"$(BIN)/simmatrix" generate --check
	"$(BIN)/python" scripts/reference.py --check

# With PYTHONDONTWRITEBYTECODE set, each of the tests' many commands would compile the package anew.
compiled: $(READY)
	"$(BIN)/python" -m compileall -q simmatrix_bdd

# Tests that run side by side can starve the machine, and then a scenario rightly has no verdict. Such a test runs again afterwards.
pytest: pytest-side-by-side pytest-starved

pytest-side-by-side: compiled
	"$(BIN)/pytest" -q -m alone
	rm -f $(STARVED)
	"$(BIN)/pytest" -q -m "not alone" -n 6 --dist loadfile --no-loadscope-reorder --defer-starved $(STARVED)

pytest-starved: compiled
	test ! -s $(STARVED) || "$(BIN)/pytest" -q @$(STARVED) --reruns 2 --only-rerun "the machine was starved"

test-quick: compiled
	"$(BIN)/pytest" -q -n 2 --dist worksteal --quick --timeout 120

test-bdd: $(READY)
	"$(BIN)/behave" --tags=@ci

sim-matrix: $(READY)
	"$(BIN)/simmatrix" generate

sim-matrix-ci: sim-matrix
	"$(BIN)/behave" --tags=@matrix

sim-matrix-docker: sim-matrix
	"$(BIN)/behave" --tags=@docker

# The claims of both examples have to hold, and every planted defect has to be caught: with their flows, and without.
mutants: compiled
	nice -n 19 "$(BIN)/python" benchmarks/mutants.py
	FLOW=none nice -n 19 "$(BIN)/python" benchmarks/mutants.py values

docs: $(READY)
	"$(BIN)/python" scripts/reference.py
	"$(BIN)/simmatrix" schema > simmatrix.schema.json

pictures: $(READY)
	"$(BIN)/python" scripts/pictures.py

site: $(READY)
	NO_MKDOCS_2_WARNING=1 "$(BIN)/mkdocs" build
