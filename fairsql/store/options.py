"""What a run of `materialize` is asked to do, and whether it can."""

from __future__ import annotations

from dataclasses import dataclass

from fairsql.errors import DataError, SpecError
from fairsql.spec import Spec
from fairsql.spec.calendar import as_day
from fairsql.spec.suppression import refuse_outside_audit
from fairsql.sql import results
from fairsql.store import fingerprint, tables
from fairsql.store.warehouse import LoggedRun, Warehouse


@dataclass(frozen=True)
class Options:
    into: str
    full_refresh: bool = False
    drop_history: bool = False
    scan: bool = True
    dry_run: bool = False
    restate: bool = False
    # The tables that --result adds.
    named: tuple[str, ...] = ()

    @property
    def is_repair(self) -> bool:
        """Whether the run leaves history at the day that the last one reached."""
        return self.restate or not self.scan

    @property
    def _repair_flag(self) -> str:
        return "--restate" if self.restate else "--no-scan"

    def require_sense(self, spec: Spec) -> None:
        refuse_outside_audit(spec, "fairsql materialize")
        for name in self.named:
            results.required(spec, name)
            if name not in (*tables.derived(spec), *tables.WHEN_NAMED, "checks"):
                raise SpecError(f"{name} is not stored. Get it with fairsql audit --stored.")
        if self.drop_history and not self.full_refresh:
            raise SpecError("--drop-history applies only to a rebuild. Add --full-refresh.")
        if not self.scan and (self.full_refresh or self.restate):
            scanning = "--restate" if self.restate else "--full-refresh"
            raise SpecError(f"{scanning} scans the source, and --no-scan does not. Keep one.")
        if not self.restate:
            return
        if self.full_refresh:
            raise SpecError("--full-refresh rebuilds every period, and --restate some. Keep one.")
        if not spec.period:
            raise SpecError("--restate needs periods. Without them, any run replaces everything.")
        if not (spec.since and spec.until and as_day(spec.since) < as_day(spec.until)):
            raise SpecError(
                "--restate needs the days to restate, as in --since 2025-03-01 --until 2025-04-01."
            )

    def groupings_added(
        self, warehouse: Warehouse, last: LoggedRun | None, spec: Spec
    ) -> list[str]:
        """Those that the stored tally lacks. Any other change to its shape is refused."""
        if last is None and self.is_repair:
            raise DataError(f"nothing is stored as {self.into} yet. Leave out {self._repair_flag}.")
        if last is None or self.full_refresh:
            return []
        added = fingerprint.groupings_added(last.spec, spec)
        if not added or self.is_repair:
            first = f"run once without {self._repair_flag}"
            warehouse.require_same_shape(
                last, spec, first if added else "rebuild with --full-refresh"
            )
        return added
