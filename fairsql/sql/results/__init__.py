"""The result tables, a file each."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from fairsql.errors import SpecError, suggest
from fairsql.spec import Spec
from fairsql.sql.core.sharing import Sharing, written_together
from fairsql.sql.derive import Derivation
from fairsql.sql.plan import Plan
from fairsql.sql.results.by_score import ByScore
from fairsql.sql.results.calibration import Calibration
from fairsql.sql.results.changes import Changes
from fairsql.sql.results.checks import Checks
from fairsql.sql.results.confusion import Confusion
from fairsql.sql.results.criteria import Criteria
from fairsql.sql.results.disparities import Disparities, stored_disparities
from fairsql.sql.results.drivers import Drivers
from fairsql.sql.results.findings import Findings
from fairsql.sql.results.frontier import Frontier
from fairsql.sql.results.groups import Groups
from fairsql.sql.results.impact import Impact
from fairsql.sql.results.table import Table
from fairsql.sql.results.tradeoffs import Tradeoffs
from fairsql.sql.tally import roll_up
from fairsql.sql.tally.source import Source

_DECLARED = (
    *(Groups(), Disparities(), Criteria(), Calibration(), Findings(), Tradeoffs(), Checks()),
    *(Confusion(), ByScore(), Impact(), Changes(), Frontier(), Drivers()),
)
TABLES: dict[str, Table] = {table.name: table for table in _DECLARED}


def named(name: str) -> Table:
    if name not in TABLES:
        raise SpecError(f'unknown result "{name}". {suggest(name, TABLES)}')
    return TABLES[name]


def required(spec: Spec, name: str) -> Table:
    if reason := named(name).lacks(spec):
        raise SpecError(f"the {name} table {reason.removesuffix('.')}.")
    return TABLES[name]


def usual(spec: Spec) -> list[Table]:
    """Those that the spec gives without their being named."""
    return [t for t in TABLES.values() if t.is_asked_for(spec) and not t.lacks(spec)]


def from_source(plan: Plan, table: Table, source: Source) -> exp.Select:
    """One statement, from the scan to the table."""
    plan = table.narrowed(plan)
    return table.select(Derivation(plan, roll_up.tally(plan, source)))


def from_stored(
    plan: Plan,
    table: Table,
    tally: exp.Table,
    disparities: exp.Table,
    where: exp.Expr | None = None,
    sharing: Sharing | None = None,
) -> exp.Select:
    """The table's rows, in no order, from whichever stored table spares more work."""
    if table.follows_disparities:
        derived = Derivation(plan, roll_up.stored(plan, tally))
        derived.verdicts = stored_disparities(plan, disparities, where)
    else:
        own = table.narrowed(plan)
        own = plan if sharing and plan.covers(own) else own
        derived = Derivation(own, roll_up.stored(plan, tally, where))
    return table.select(derived, is_stored=True, sharing=sharing)


def sharing_steps(
    plan: Plan, tables: Sequence[Table], tally: exp.Table, disparities: exp.Table
) -> list[exp.Select]:
    """The same for several tables, with the steps that they have in common written alike."""
    return written_together(
        lambda sharing: [from_stored(plan, t, tally, disparities, None, sharing) for t in tables]
    )
