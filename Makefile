# Each target installs the Python packages that it needs. Postgres, PgBouncer, MariaDB, Java and
# Chromium come from the system: without them their tests are skipped.

PYTHON ?= python3
PYTEST_ARGS ?=
MEASURES ?=
# uv installs several times as fast. pip is the default because it follows the user's pip.conf.
INSTALLER ?= pip

BIN := .venv/bin
PINS := requirements
ifeq ($(INSTALLER),uv)
UV := .venv-uv/bin/uv
CREATE := $(PYTHON) -m venv --without-pip
# With pip in it, the environment can later be updated without uv.
install_in = $(UV) pip install --quiet --python $(1)/bin/python pip
else
UV :=
CREATE := $(PYTHON) -m venv
install_in = $(1)/bin/python -m pip install -qq --disable-pip-version-check
endif
INSTALL_NEWEST := $(call install_in,.venv) -c $(PINS)/newest.txt
TEST_EXTRAS := delta,excel,iceberg,mysql,postgres,report,s3
PYTEST := -m pytest -n 2 --dist worksteal $(PYTEST_ARGS)
WHOLE_SUITE := --doctest-modules fairsql tests
# The SQL and the readers depend most on the libraries' versions.
AT_LOWEST := $(wildcard tests/sql/test_conformance*.py) tests/sources
MORE_ENGINES := mariadb,clickhouse,spark,bigquery,snowflake,drivers,dbt
HEAVY_ENGINES := .venv/.engines .engines/dbt/.installed .engines/dbt-sqlite/.installed \
	.engines/snowflake/.installed .engines/snowflake-driver/.installed

.PHONY: demo environments lint bench
.PHONY: test test-slow test-install test-engines test-ci test-all test-lowest
# Several targets install into the same environment.
.NOTPARALLEL:

demo: .venv/.package
	@$(BIN)/fairsql audit fixtures/lending.yml
	@$(BIN)/fairsql report fixtures/lending.yml -o report.html

environments: .venv/.lint $(HEAVY_ENGINES) .venv-lowest/.test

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
	$(BIN)/python $(PYTEST) --engine-tests-only --engines $(MORE_ENGINES)

# test, test-slow and test-engines in one session, where they share servers and expected values,
# and where no worker waits for the other between them.
test-ci: $(HEAVY_ENGINES)
	$(BIN)/python $(PYTEST) --engines duckdb,sqlite,postgres,$(MORE_ENGINES) $(WHOLE_SUITE)

test-all: $(HEAVY_ENGINES) .engines/mysql/bin/mysqld .engines/trino/opt/trino-server
	$(BIN)/python $(PYTEST) --engines all $(WHOLE_SUITE)

test-lowest: .venv-lowest/.test
	.venv-lowest/bin/python $(PYTEST) -m 'not simulation' $(AT_LOWEST)

test-install: .venv/.test
	$(BIN)/python -m tools.check_install

bench: .venv/.test .engines/aequitas/.installed .engines/fairlearn/.installed
	$(BIN)/python -m benchmarks $(MEASURES)

.venv-uv/bin/uv: $(PINS)/uv.txt
	$(PYTHON) -m venv --clear .venv-uv
	.venv-uv/bin/python -m pip install -qq --disable-pip-version-check -r $<
	@touch $@

.venv/.package: pyproject.toml $(PINS)/newest.txt | $(UV)
	@$(CREATE) .venv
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

.venv-lowest/.test: pyproject.toml $(PINS)/lowest.py $(PINS)/test.txt | $(UV)
	$(CREATE) --clear $(@D)
	$(PYTHON) $(PINS)/lowest.py > $(@D)/lowest.txt
	$(call install_in,$(@D)) -c $(@D)/lowest.txt -e '.[$(TEST_EXTRAS)]' -r $(PINS)/test.txt
	@touch $@

.engines/snowflake-driver/.installed: pyproject.toml $(PINS)/newest.txt $(PINS)/snowflake-driver.txt | $(UV)
	$(CREATE) --clear $(@D)
	grep -v '^sqlalchemy==' $(PINS)/newest.txt > $(@D)/pins.txt
	$(call install_in,$(@D)) --no-compile -c $(@D)/pins.txt -c $(PINS)/snowflake-driver.txt -e '.[snowflake]'
	@touch $@

.engines/%/.installed: $(PINS)/%.txt | $(UV)
	$(CREATE) --clear $(@D)
	$(call install_in,$(@D)) -r $<
	@touch $@

.engines/mysql/bin/mysqld:
	micromamba create --yes --quiet -p $(CURDIR)/.engines/mysql -c conda-forge mysql-server=9.6

.engines/trino/opt/trino-server:
	micromamba create --yes --quiet -p $(CURDIR)/.engines/trino -c conda-forge trino-server=434
