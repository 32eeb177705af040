"""The SQL of the result tables, a file each. `plan.tables` declares their columns."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from fairsql.dialects import Dialect
from fairsql.plan import Question
from fairsql.sql import planning
from fairsql.sql.core.sharing import Sharing, written_together
from fairsql.sql.derivation import VERDICTS, Derivation
from fairsql.sql.plan import Plan
from fairsql.sql.results.adjusted import AdjustedQuery, CovariateDriversQuery
from fairsql.sql.results.by_score import ByScoreQuery
from fairsql.sql.results.calibration import CalibrationQuery
from fairsql.sql.results.checks import ChecksQuery
from fairsql.sql.results.confusion import ConfusionQuery
from fairsql.sql.results.criteria import CriteriaQuery
from fairsql.sql.results.disparities import DisparitiesQuery, stored_disparities
from fairsql.sql.results.drivers import DriversQuery
from fairsql.sql.results.findings import FindingsQuery
from fairsql.sql.results.frontier import FrontierQuery
from fairsql.sql.results.groups import GroupsQuery
from fairsql.sql.results.impact import ImpactQuery
from fairsql.sql.results.model_changes import ChangesQuery
from fairsql.sql.results.pairs import PairsQuery
from fairsql.sql.results.query import TableQuery
from fairsql.sql.results.tradeoffs import TradeoffsQuery
from fairsql.sql.tally import roll_up
from fairsql.sql.tally.source import Source

_DECLARED = (
    *(GroupsQuery(), DisparitiesQuery(), CriteriaQuery(), CalibrationQuery(), FindingsQuery()),
    *(TradeoffsQuery(), ChecksQuery(), ConfusionQuery(), ByScoreQuery(), ImpactQuery()),
    *(ChangesQuery(), FrontierQuery(), DriversQuery(), AdjustedQuery(), PairsQuery()),
)
QUERIES: dict[str, TableQuery] = {query.name: query for query in _DECLARED}


def query_of(question: Question, name: str) -> TableQuery:
    return CovariateDriversQuery() if name == "drivers" and question.covariates else QUERIES[name]


def from_source(question: Question, dialect: Dialect, name: str, source: Source) -> exp.Select:
    """One statement, from the scan to the table."""
    query = QUERIES[name]
    plan = planning.for_statement(query.narrowed(Plan(question, dialect)))
    return query.select(Derivation(plan, roll_up.tally(plan, source, has_total=query.reads_total)))


def from_stored(
    plan: Plan,
    name: str,
    tally: exp.Table,
    disparities: exp.Table,
    where: exp.Expr | None = None,
    sharing: Sharing | None = None,
    shared: Derivation | None = None,
) -> exp.Select:
    """The table's rows, in no order, from whichever stored table spares more work.

    `shared` is of the same plan and periods, and may hold steps that another table has needed.
    """
    query = QUERIES[name]
    if query.follows_disparities:
        derivation = Derivation(plan, roll_up.stored(plan, tally))
        derivation.known[VERDICTS] = stored_disparities(plan, disparities, where)
    elif shared and plan.covers(query.narrowed(plan)):
        derivation = shared
    else:
        own = query.narrowed(plan)
        own = plan if sharing and plan.covers(own) else own
        derivation = Derivation(own, roll_up.stored(plan, tally, where))
    return query.select(derivation, is_stored=True, sharing=sharing)


def sharing_steps(
    plan: Plan, names: Sequence[str], tally: exp.Table, disparities: exp.Table
) -> list[exp.Select]:
    """`from_stored` for several tables, with their common steps written identically."""
    return written_together(
        lambda sharing: [from_stored(plan, n, tally, disparities, None, sharing) for n in names]
    )
