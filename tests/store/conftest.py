import pytest


@pytest.fixture(autouse=True)
def _history_in_its_own_file(own_duckdb_file):
    """A stored history has a dozen wide tables."""
