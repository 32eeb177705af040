# Each target installs the Python packages that it needs. Postgres, PgBouncer, MariaDB, Java and
# Chromium come from the system: without them their tests are skipped.

PYTHON ?= python3
PYTEST_ARGS ?=
MEASURES ?=

BIN := .venv/bin
PINS := requirements
INSTALL := -m pip install -qq --disable-pip-version-check
INSTALL_NEWEST := $(BIN)/python $(INSTALL) -c $(PINS)/newest.txt
TEST_EXTRAS := delta,excel,iceberg,mysql,postgres,report,s3
PYTEST := -m pytest -n 2 --dist worksteal $(PYTEST_ARGS)
WHOLE_SUITE := --doctest-modules fairsql tests
# What rests most on the libraries' versions: the SQL, the readers, the solver and the charts.
AT_LOWEST := $(wildcard tests/sql/test_conformance*.py) tests/sources tests/cli/test_command.py \
	tests/spec tests/store/test_publishing.py tests/export/test_report.py
HEAVY_ENGINES := .venv/.engines .engines/dbt/.installed .engines/dbt-sqlite/.installed \
	.engines/snowflake/.installed .engines/snowflake-driver/.installed

.PHONY: demo test test-slow lint test-install test-engines test-all test-lowest bench
# Several targets install into the same environment.
.NOTPARALLEL:

demo: .venv/.package
	@$(BIN)/fairsql audit fixtures/lending.yml
	@$(BIN)/fairsql report fixtures/lending.yml -o report.html

test: .venv/.test
	$(BIN)/python $(PYTEST) -m 'not slow' $(WHOLE_SUITE)

test-slow: .venv/.test
	$(BIN)/python $(PYTEST) -m slow

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-engines: $(HEAVY_ENGINES)
	$(BIN)/python $(PYTEST) --engine-tests-only --engines mariadb,clickhouse,spark,bigquery,snowflake,drivers,dbt

test-all: $(HEAVY_ENGINES) .engines/mysql/bin/mysqld .engines/trino/opt/trino-server
	$(BIN)/python $(PYTEST) --engines all $(WHOLE_SUITE)

test-lowest: .venv-lowest/.test
	.venv-lowest/bin/python $(PYTEST) -m 'not simulation' $(AT_LOWEST)

test-install: .venv/.test
	$(BIN)/python -m tools.check_install

bench: .venv/.test .engines/aequitas/.installed .engines/fairlearn/.installed
	$(BIN)/python -m benchmarks $(MEASURES)

.venv/.package: pyproject.toml $(PINS)/newest.txt
	@$(PYTHON) -m venv .venv
	@$(INSTALL_NEWEST) -e '.[report]'
	@touch $@

.venv/.test: .venv/.package $(PINS)/test.txt
	$(INSTALL_NEWEST) -e '.[$(TEST_EXTRAS)]' -r $(PINS)/test.txt
	@touch $@

.venv/.lint: .venv/.test $(PINS)/lint.txt
	$(INSTALL_NEWEST) -r $(PINS)/lint.txt
	@touch $@

.venv/.engines: .venv/.test $(PINS)/engines.txt
	$(INSTALL_NEWEST) -e '.[bigquery,clickhouse,databricks,redshift,trino]' -r $(PINS)/engines.txt
	@touch $@

.venv-lowest/.test: pyproject.toml $(PINS)/lowest.py $(PINS)/test.txt
	$(PYTHON) -m venv --clear $(@D)
	$(PYTHON) $(PINS)/lowest.py > $(@D)/lowest.txt
	$(@D)/bin/python $(INSTALL) -c $(@D)/lowest.txt -e '.[$(TEST_EXTRAS)]' -r $(PINS)/test.txt
	@touch $@

.engines/snowflake-driver/.installed: pyproject.toml $(PINS)/newest.txt $(PINS)/snowflake-driver.txt
	$(PYTHON) -m venv --clear $(@D)
	grep -v '^sqlalchemy==' $(PINS)/newest.txt > $(@D)/pins.txt
	$(@D)/bin/python $(INSTALL) --no-compile -c $(@D)/pins.txt -c $(PINS)/snowflake-driver.txt -e '.[snowflake]'
	@touch $@

.engines/%/.installed: $(PINS)/%.txt
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python $(INSTALL) -r $<
	@touch $@

.engines/mysql/bin/mysqld:
	micromamba create --yes --quiet -p $(CURDIR)/.engines/mysql -c conda-forge mysql-server=9.6

.engines/trino/opt/trino-server:
	micromamba create --yes --quiet -p $(CURDIR)/.engines/trino -c conda-forge trino-server=434
