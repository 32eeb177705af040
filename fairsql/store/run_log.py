"""Writes a run's rows in NAME_runs and NAME_check_log."""

from __future__ import annotations

import datetime
import json

from sqlglot import exp

from fairsql.spec import Spec
from fairsql.spec.schema import ADDRESSES
from fairsql.sql.core.expressions import number, sql, text
from fairsql.sql.history.formats import FORMAT_VERSION
from fairsql.sql.plan import Plan
from fairsql.store import fingerprint
from fairsql.store.tables import CHECK_LOG, CHECKS, Schemas
from fairsql.store.warehouse import CLAIMED, COMPLETE, Warehouse
from fairsql.store.writer import Writer
from fairsql.version import VERSION


class RunLog:
    def __init__(self, warehouse: Warehouse, write: Writer, spec: Spec, plan: Plan) -> None:
        self._warehouse, self._write, self._spec, self._plan = warehouse, write, spec, plan
        self._ran_at = _utc_text(datetime.datetime.now(datetime.UTC).timestamp())

    def claim(self) -> None:
        """Marks the tables as fairsql's, before a first run creates them."""
        self._write(self._warehouse.log(self._entry(0, CLAIMED)))

    def withdraw_claim(self) -> None:
        self._write(self._warehouse.delete("runs", sql("status = x", x=text(CLAIMED))))

    def add_checks(self, run_number: int, schemas: Schemas) -> None:
        """Appends the rows of NAME_checks to the check log."""
        warehouse = self._warehouse
        own = [exp.column(name, quoted=True) for name in schemas[CHECKS]]
        rows = exp.select(number(run_number), text(self._ran_at), *own)
        rows = rows.from_(warehouse.table(CHECKS))
        self._write(warehouse.insert(warehouse.table(CHECK_LOG), schemas[CHECK_LOG], rows))

    def complete(
        self,
        run_number: int,
        results_fingerprint: str,
        scanned_from: datetime.date | None,
        n_rows: int | None,
        source_fingerprint: str | None,
    ) -> None:
        """Logs the run as complete. A dry run has no `n_rows`, and no tally to read."""
        warehouse, entry = self._warehouse, self._entry(run_number, COMPLETE)
        entry |= {"scanned_from": scanned_from, "results_fingerprint": results_fingerprint}
        entry["source_fingerprint"] = source_fingerprint
        if n_rows is not None:
            entry["n_rows"] = n_rows
            if self._plan.question.timeline.column:
                newest = exp.select("MAX(latest_time)").from_(warehouse.table("tally"))
                [(seconds,)] = warehouse.fetch(newest)
                entry["latest_time"] = None if seconds is None else _utc_text(seconds)
        self._write(warehouse.log(entry))

    def _entry(self, run_number: int, status: str) -> dict[str, object]:
        return {
            "run_number": run_number,
            "format_version": FORMAT_VERSION,
            "fairsql_version": VERSION,
            "status": status,
            "ran_at": self._ran_at,
            "scanned_until": self._plan.scanned_until,
            "tally_fingerprint": fingerprint.tally_fingerprint(self._plan.question),
            "spec": self._spec_text(),
        }

    def _spec_text(self) -> str:
        """The spec as JSON, with no address or variable, and the time bounds that are kept."""
        left_out = {*ADDRESSES, "timeout", "since", "until"}
        fields = self._spec.model_dump(mode="json", exclude_unset=True, exclude=left_out)
        timeline = self._plan.question.timeline
        own = {
            "table": self._plan.question.rows.table,
            "since": timeline.since,
            "until": timeline.until,
        }
        return json.dumps(fields | {name: str(value) for name, value in own.items() if value})


def _utc_text(seconds: float) -> str:
    return str(datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=int(seconds)))
