PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# What test-oldest and test-newest give to pytest. Empty means the whole suite.
TESTS ?=
# Packages are installed without bytecode. Unless Python may write it, each test that starts a
# process compiles pandas and scikit-learn again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo docs test test-oldest test-newest test-package test-spark test-automl lint

demo: $(VENV)/.core
	mkdir -p build
	$(BIN)/ensprune demo --report build/demo.html

test: $(VENV)/.test
	$(BIN)/pytest -n auto --dist worksteal -q

# The oldest Python, with each dependency at the lower bound that pyproject.toml declares.
test-oldest: $(VENV)-oldest/.installed
	$(VENV)-oldest/bin/pytest -n auto -q $(TESTS)

# The newest Python on which the dependencies install: CatBoost has no wheel for 3.15.
# pip resolves their versions. Delete the environment to resolve again.
test-newest: $(VENV)-newest/.installed
	$(VENV)-newest/bin/pytest -n auto -q $(TESTS)

# The wheel, the sdist and the last commit, each installed with no extras and run elsewhere.
test-package:
	$(PYTHON) tests/check_package.py $(VENV)-package

# The SQL for Spark, on a local session. It needs Java, and PySpark is a large download.
test-spark: $(VENV)/.test
	$(BIN)/python -m pip install --quiet --no-compile --target $(VENV)-spark pyspark
	PYTHONPATH=$(VENV)-spark $(BIN)/pytest -q tests/export/test_sql.py -k spark

# Parents from MLflow, FLAML and AutoGluon, which pin versions of their own.
test-automl:
	$(PYTHON) -m venv $(VENV)-automl
	$(VENV)-automl/bin/python -m pip install --quiet --no-compile --editable ".[test]" autogluon.tabular "flaml[automl]" mlflow-skinny
	$(VENV)-automl/bin/pytest -q tests/compress/test_foreign_parents.py

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual as a site, in build/site. A broken link or reference is an error.
docs: $(VENV)/.docs
	$(BIN)/mkdocs build --strict

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable .
	touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.docs: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[$*]"
	touch $@

$(VENV)-oldest/bin/python:
	.ci/make-venv 3.11 $(VENV)-oldest

$(VENV)-newest/bin/python:
	.ci/make-venv 3.14 $(VENV)-newest

$(VENV)-oldest/.installed: pyproject.toml | $(VENV)-oldest/bin/python
	grep -oE '"[a-z0-9-]+>=[0-9.]+' $< | sed 's/"//; s/>=/==/' > $(@D)/bounds.txt
	$(@D)/bin/python -m pip install --quiet --no-compile --constraint $(@D)/bounds.txt --editable ".[test]"
	touch $@

$(VENV)-newest/.installed: pyproject.toml | $(VENV)-newest/bin/python
	$(@D)/bin/python -m pip install --quiet --no-compile --upgrade --upgrade-strategy eager --editable ".[test]"
	touch $@
