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
    # Whether the command itself gives --since and --until. A spec file's bounds are every run's.
    names_since: bool = False
    names_until: bool = False
    renamed: bool = False
    publish: str | None = None
    # The tables that --result adds.
    named: tuple[str, ...] = ()

    @property
    def is_repair(self) -> bool:
        """Whether the run is about stored periods alone, and brings no new ones."""
        return not self.scan or (self.restate and self.names_since and self.names_until)

    @property
    def repair_flag(self) -> str:
        return "--restate" if self.restate else "--no-scan"

    def require_sense(self, spec: Spec) -> None:
        if not self.publish:
            refuse_outside_audit(spec, "fairsql materialize")
        for name in self.named:
            results.required(spec, name)
            if name not in (*tables.derived(spec), *tables.WHEN_NAMED, "checks"):
                raise SpecError(f"{name} is not stored. Get it with fairsql audit --stored.")
        if self.drop_history and not (self.full_refresh or self.restate):
            raise SpecError("--drop-history goes with --restate or --full-refresh. Add one.")
        if not self.scan and (self.full_refresh or self.restate):
            scanning = "--restate" if self.restate else "--full-refresh"
            raise SpecError(f"{scanning} scans the source, and --no-scan does not. Keep one.")
        if not self.restate:
            return
        if self.full_refresh:
            raise SpecError("--restate takes erasures, and --full-refresh does not. Keep one.")
        if not spec.period:
            raise SpecError("--restate needs periods. Without them, any run replaces everything.")
        if spec.since and spec.until and as_day(spec.since) >= as_day(spec.until):
            raise SpecError(
                "--restate needs days to restate, as in --since 2025-03-01 --until 2025-04-01."
            )

    def continues(self, warehouse: Warehouse, last: LoggedRun | None, spec: Spec) -> bool:
        """Whether what this spec counts can stand beside the stored tally.

        If it can't, only a full refresh goes on.
        """
        if last is None:
            if self.restate or not self.scan:
                flag = self.repair_flag
                raise DataError(f"nothing is stored as {self.into} yet. Leave out {flag}.")
            return False
        if self.full_refresh and self.drop_history:
            return False
        if self.renamed and fingerprint.is_renamed(last.spec, spec):
            return True
        if fingerprint.groupings_added(last.spec, spec):
            if self.is_repair:
                warehouse.require_same_shape(last, spec, f"run once without {self.repair_flag}")
            return True
        if self.full_refresh:
            return last.has_shape_of(spec)
        warehouse.require_same_shape(last, spec, "rebuild with --full-refresh")
        return True
