"""The SQL is read by people, so a change to it shows up in review."""

import pytest

from tools import snapshots


@pytest.mark.parametrize("name", snapshots.SNAPSHOTS)
def test_the_statement_is_the_one_that_was_reviewed(name):
    saved = (snapshots.FOLDER / f"{name}.sql").read_text()
    assert snapshots.statement(name) == saved, "run python -m tools.snapshots, and read the diff"
