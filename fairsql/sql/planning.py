"""Decides what a scan must count: for an audit, for a stored tally, or for one statement."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from fairsql.dialects import Dialect
from fairsql.errors import SpecError
from fairsql.plan import Question
from fairsql.plan.tables import TABLES
from fairsql.sql.estimators import estimator_of, estimators_of
from fairsql.sql.operators import label_coverage
from fairsql.sql.plan import Plan
from fairsql.sql.tally import bands
from fairsql.sql.tally import layout as layouts
from fairsql.sql.tally.layout import TallyLayout
from fairsql.sql.tally.measures import EXTREMES, Measure
from fairsql.sql.tally.score_cells import ScoreCells
from fairsql.sql.tally.statistics import statistics_of

# With more thresholds than this, the bins' edges are added to the cuts. A score's cell can then be
# found by arithmetic on their grid, which is faster than a comparison for each threshold.
_FEW_THRESHOLDS = 3


def for_statement(plan: Plan) -> Plan:
    """The plan over a tally that holds only what its own metrics need."""
    has_bins = plan.has_score_bins or plan.needs_label_ranges
    return _counted(plan, _asked(plan), has_bins=has_bins, is_paired=plan.is_paired)


def for_audit(question: Question, dialect: Dialect, *, has_every_label: bool = False) -> Plan:
    """One scan serves every table, and without `select` also the report's charts of the scores."""
    plan, choice = Plan(question, dialect, has_every_label=has_every_label), question.choice
    has_frontier = not choice.missing_requirement or question.models.named
    has_charts = not (question.subjects.select or question.membership.estimated)
    has_by_score = not TABLES["by_score"].missing_requirement(question)
    also = [choice.utility] if has_frontier and choice.utility else []
    # The summary compares amounts at equal scores, and must see how equal those scores are.
    also += [question.subjects.declared["mean_score"]] if has_by_score else []
    widest = replace(plan, also=tuple(also), is_like_for_like=True)
    shows_bins = has_charts or has_by_score
    asked = [*_asked(widest), *(EXTREMES if shows_bins else ())]
    has_bins = shows_bins or widest.is_binned or widest.needs_label_ranges
    return replace(plan, layout=_counted(widest, asked, has_bins=has_bins, is_paired=True).layout)


def for_storage(question: Question, dialect: Dialect) -> Plan:
    """A stored tally is the same whatever is selected, so a wider `select` needs no rescan.

    Users keep these tallies, so a change to what they hold needs a new format version.
    """
    question.refuse_storing()
    plan = Plan(question.with_history(), dialect)
    in_units = (metric for metric in question.subjects.declared.values() if metric.figure)
    asked = (measure for metric in in_units for measure in estimator_of(plan, metric).measures())
    plan = _counted(plan, asked, has_bins=True, is_paired=True, is_stored=True)
    for estimator in estimators_of(plan):
        if not set(estimator.measures()) <= set(plan.layout.measures):
            raise SpecError(
                f"{estimator.metric.name} needs sums that a stored tally does not hold. Take "
                "it out of this spec, and compute it from the predictions with fairsql audit "
                "or fairsql sql."
            )
    return plan


def _asked(plan: Plan) -> list[Measure]:
    asked = [measure for estimator in estimators_of(plan) for measure in estimator.measures()]
    asked += label_coverage.measures(plan)
    return [*asked, *EXTREMES] if plan.split_by == "score_bin" else asked


def _counted(
    plan: Plan,
    asked: Iterable[Measure],
    *,
    has_bins: bool,
    is_paired: bool,
    is_stored: bool = False,
) -> Plan:
    question, thresholds = plan.question, plan.question.thresholds
    edges = question.scale.edges if has_bins or len(thresholds) > _FEW_THRESHOLDS else ()
    # A stored tally keeps the cells that it has, so that all its periods rank their scores alike.
    tails = question.scale.tail_edges if plan.ranks_scores and not is_stored else ()
    counted = question.subjects.declared.values() if is_stored else plan.metrics
    paired = question.paired_metrics if plan.is_like_for_like else []
    layout = TallyLayout(
        # Scores off a given scale need cells of their own, in which they are found invalid.
        cells=ScoreCells(thresholds, tuple(edges or question.scale.given_range or ()), tails),
        origin=_score_origin(question),
        tops=question.tops,
        banded=tuple(sorted({bands.kept_under(question, m.name) for m in counted if m.quantile})),
        within_cases=tuple(m.name for m in plan.metrics if m in paired),
        paired_by=_paired_by(question) if is_paired else None,
        marks_lacking_models=is_paired and len(question.models.named) > 1,
        is_stored=is_stored,
    )
    statistics = statistics_of(replace(plan, layout=layout))
    own = (measure for each in statistics for measure in each.measures())
    possible = (measure for measure in asked if question.has_score or not measure.is_of_score)
    measures = held = tuple(dict.fromkeys([*own, *possible]))
    if is_stored:
        added = (measure for each in statistics for measure in each.stored_measures())
        held = (*(measure for measure in measures if not measure.is_personal), *added)
    return replace(plan, layout=replace(layout, measures=measures, held=held))


def _paired_by(question: Question) -> str | None:
    first, *later = question.models.every
    if not later or question.task.sums_outcomes:
        return None
    by_cut = {"threshold": layouts.FIRST_SCORE_CELL, "top": layouts.FIRST_TOP_CELL, None: None}
    return layouts.FIRST_PREDICTION if first.prediction else by_cut[first.cut_field]


def _score_origin(question: Question) -> float:
    if question.scale.given_range:
        return question.scale.given_range[0]
    cuts = question.thresholds
    return cuts[0] if cuts and abs(cuts[0]) >= 1000 else 0
