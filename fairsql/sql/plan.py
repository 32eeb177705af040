"""What is being compiled: the spec, the dialect, the metrics' estimators and the rows' keys."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from sqlglot import exp

from fairsql.dialects import Dialect
from fairsql.errors import SpecError
from fairsql.metrics import Metric
from fairsql.spec import Spec, choice, direction, resolve
from fairsql.spec.checklist import NamedCheck
from fairsql.spec.parts import Rules
from fairsql.spec.suppression import UNPROTECTED
from fairsql.sql import axes, model_axis
from fairsql.sql.contrast import Contrast
from fairsql.sql.core.expressions import (
    Columns,
    Operand,
    case,
    lookup,
    native,
    number,
    one_of,
    sql,
    texts,
)
from fairsql.sql.estimators import Estimator, estimator_of
from fairsql.sql.estimators.sampling import Design, design_of
from fairsql.sql.tally.measures import EXTREMES, Layout


@dataclass(frozen=True)
class Plan:
    spec: Spec
    dialect: Dialect
    # How the tally was or must be counted. By default it holds what the metrics ask for.
    counted: Layout | None = None
    # The metrics to compute, where a table needs only some.
    only: frozenset[str] | None = None
    # Metrics that are computed beside those, and are none of the audit's comparisons.
    also: tuple[Metric, ...] = ()
    # The checks being compiled. Each is then a slice with rules of its own.
    checks: tuple[NamedCheck, ...] = ()
    # For a tally that was found sound as a whole: whether any score is off the scale.
    known_unscaled: bool | None = None
    unscaled_models: tuple[str, ...] = ()
    # For a stored tally: the first day that its last scan did not see whole.
    scanned_until: datetime.date | None = None
    # For a tally whose classes are known: each one's name, and its spellings in the tally.
    known_classes: Mapping[str, Sequence[str]] | None = None
    # Whether it holds only sums of columns that the engine itself has read as numbers.
    is_only_sums: bool = False
    # Whether each score bin is a slice of its own, and whether each of the tally's strata is.
    by_score: bool = False
    by_stratum: bool = False
    # Whether the total of all groups has its estimates, like a group.
    has_total: bool = False
    # Whether a group has a part in every stratum, even one that it lacks.
    has_every_stratum: bool = False
    # Whether each model is to be held against the first, row by row.
    is_paired: bool = False
    # Under `suppress_below`: whether the tally's hidden groups have been found and marked.
    is_marked: bool = False
    # For a stored tally: whether it comes with the intersection of all the attributes.
    has_intersection: bool = False

    def require_standalone(self) -> None:
        """Refuse SQL that would run only on a connection of fairsql's."""
        if self.spec.unit and self.dialect.session.lent_md5:
            raise SpecError(
                f"unit needs MD5, which {self.dialect.name} lacks, so no standalone SQL can allow "
                "for it. Use fairsql audit, check or materialize, which supply it."
            )

    @classmethod
    def for_audit(cls, spec: Spec, dialect: Dialect) -> Plan:
        """Without `select`, the notes and the report may want any of the scores' measures."""
        plan = cls(spec, dialect, is_paired=bool(spec.models))
        plan = plan.with_utility() if spec.utility or spec.models else plan
        by_score = replace(plan, by_score=plan.has_amounts_by_score)
        asked = (measure for estimator in plan.estimators for measure in estimator.measures())
        return cls(spec, dialect, by_score.layout if spec.select else Layout.in_full(spec, asked))

    @classmethod
    def for_storage(cls, spec: Spec, dialect: Dialect) -> Plan:
        """A stored tally is the same whatever is selected, so a wider `select` needs no rescan."""
        plan = cls(spec, dialect)
        in_units = (metric for metric in resolve.declared_metrics(spec).values() if metric.figure)
        asked = (each for metric in in_units for each in estimator_of(plan, metric).measures())
        plan = replace(plan, counted=Layout.for_storage(spec, asked))
        for estimator in plan.estimators:
            if not set(estimator.measures()) <= set(plan.layout.measures):
                raise SpecError(
                    f"{estimator.metric.name} needs sums that a stored tally does not hold. Take "
                    "it out of this spec, and compute it from the predictions with fairsql audit "
                    "or fairsql sql."
                )
        return plan

    def under(self, **fields: Any) -> Plan:
        """The same tally, read under a changed spec."""
        return replace(self, spec=self.spec.model_copy(update=fields), counted=self.layout)

    def narrowed(self, names: Iterable[str]) -> Plan:
        return replace(self, only=frozenset(names))

    def covers(self, other: Plan) -> bool:
        """Whether the other differs only in having fewer metrics, so that these rows can serve."""
        return other.spec is self.spec and replace(other, only=self.only) == self

    def with_utility(self) -> Plan:
        return replace(self, also=tuple(filter(None, [choice.utility(self.spec)])))

    @cached_property
    def all_metrics(self) -> list[Metric]:
        return resolve.metrics(self.spec)

    @cached_property
    def metrics(self) -> list[Metric]:
        chosen = [m for m in self.all_metrics if self.only is None or m.name in self.only]
        names = {metric.name for metric in chosen}
        return chosen + [metric for metric in self.also if metric.name not in names]

    @cached_property
    def estimators(self) -> list[Estimator]:
        """For the metrics, after those that their formulas name."""
        parts = [part for metric in self.metrics for part in metric.parts]
        distinct = {(m.name, m.is_users): m for m in [*parts, *self.metrics]}
        return [estimator_of(self, metric) for metric in distinct.values()]

    @cached_property
    def is_binned(self) -> bool:
        return any(estimator.is_binned for estimator in self.estimators)

    @cached_property
    def layout(self) -> Layout:
        if self.counted:
            return self.counted
        asked = (measure for estimator in self.estimators for measure in estimator.measures())
        wanted, binned = [*asked, *EXTREMES * self.by_score], self.by_score or self.is_binned
        return Layout.of(self.spec, wanted, binned=binned, paired=self.is_paired)

    @property
    def has_amounts_by_score(self) -> bool:
        return resolve.has_score(self.spec) and not by_score_lacks(self.spec)

    @cached_property
    def design(self) -> Design:
        return design_of(self.spec)

    @property
    def is_sound(self) -> bool:
        """Whether the tally is known to have no invalid cell, so that nothing need test for one."""
        return self.known_unscaled is not None or self.is_only_sums

    @property
    def if_valid(self) -> exp.Expr | None:
        return None if self.is_sound else sql("flaw IS NULL")

    @property
    def may_be_unscaled(self) -> bool:
        """Whether a metric needs the scores' scale, and they may lie off it."""
        is_open = not self.spec.score_range and self.known_unscaled is not False
        return is_open and (self.by_score or any(m.needs_scaled_scores for m in self.metrics))

    @cached_property
    def groupings(self) -> dict[str, tuple[str, ...]]:
        """To choose the groups to hide takes the finest cells, even if they are not shown."""
        is_stored = self.counted and self.counted.is_stored
        has_finest = self.has_intersection if is_stored else self.spec.suppress_below
        counted = [*resolve.groupings(self.spec)]
        if has_finest and not self.is_marked:
            counted.append(self.finest_grouping)
        return {resolve.grouping_name(grouping): grouping for grouping in counted}

    @cached_property
    def finest_grouping(self) -> tuple[str, ...]:
        names = tuple(resolve.attribute_names(self.spec))
        return next((g for g in resolve.groupings(self.spec) if len(g) == len(names)), names)

    @cached_property
    def keys(self) -> dict[str, str]:
        return axes.attribute_keys(self.spec)

    @cached_property
    def axes(self) -> list[axes.Axis]:
        return axes.slice_axes(self.spec)

    @property
    def tally_slices(self) -> list[str]:
        return [axis.key for axis in self.axes if not axis.values]

    @property
    def slices(self) -> list[str]:
        keys = [axis.key for axis in self.axes]
        inner = ["score_bin"] * self.by_score + ["stratum"] * self.by_stratum
        return ["check_name"] * bool(self.checks) + keys + inner

    @property
    def series_slices(self) -> list[str]:
        """What a slice shares with itself in other periods."""
        return [key for key in self.slices if key != "period"]

    @property
    def part_keys(self) -> list[str]:
        """The inner axes. A group's parts are added up before it is compared."""
        return ["stratum"] * bool(self.spec.control) + ["score_bin"] * self.is_binned

    @property
    def cell_keys(self) -> list[str]:
        """What a group's cells are first counted by. Buckets are added up before the parts."""
        return self.part_keys + ["bucket"] * bool(self.spec.unit)

    @property
    def against_rest(self) -> bool:
        return self.spec.reference == "rest"

    @property
    def attribute_keys(self) -> list[str]:
        """What identifies a set of groups that together hold each of a slice's rows once."""
        return [*self.slices, "attribute"] + ["side"] * self.against_rest

    @property
    def group_keys(self) -> list[str]:
        return [*self.attribute_keys, "group_key"]

    @property
    def comparison_keys(self) -> list[str]:
        """What a group shares with its reference."""
        return [*self.slices, "group_key" if self.against_rest else "attribute"]

    @property
    def all_rules(self) -> list[Rules]:
        return [check.rules for check in self.checks] or [self.spec]

    def by_rules(self, build: Callable[[Rules], exp.Expr]) -> exp.Expr:
        """An expression that depends on the rules in force, which each check may set."""
        return self.by_check(lambda each: build(each.rules)) if self.checks else build(self.spec)

    def by_judged(self, build: Callable[[Rules, Sequence[Metric]], exp.Expr]) -> exp.Expr:
        """The same, for what also depends on the metrics as they are judged."""
        if self.checks:
            return self.by_check(lambda each: build(each.rules, each.judged))
        return build(self.spec, self.metrics)

    def by_check(self, build: Callable[[NamedCheck], exp.Expr]) -> exp.Expr:
        return lookup("check_name", {each.name: build(each) for each in self.checks}, complete=True)

    def is_check(self, names: Iterable[str]) -> exp.Expr:
        return one_of("check_name", texts(names))

    @property
    def baselines(self) -> list[NamedCheck]:
        return [each for each in self.checks if each.baseline]

    def baseline_contrast(self, *keys: str) -> Contrast:
        return Contrast([*self.series_slices, "attribute", "group_key", *keys], "baseline")

    def pinned(self, marker: str, value: exp.Expr, *keys: str) -> Columns:
        """A column that marks the reference: for a change, the baseline's or the first model's."""
        here = f"{marker}_here"
        if self.is_paired and direction.has_reference_by_metric(self.spec):
            first = model_axis.against_first(self.spec, [*self.group_keys, *keys])
            return {here: value, marker: sql("COALESCE(x, 0)", x=first.beside(x=here)["first_x"])}
        if not self.baselines or self.against_rest:
            return {marker: value}
        [there] = self.baseline_contrast(*keys).beside(marker=here).values()
        has_one = self.is_check(each.name for each in self.baselines)
        return {here: value, marker: case([(has_one, sql("COALESCE(x, 0)", x=there))], here)}

    def too_small(self, size: Operand) -> exp.Expr:
        least = self.by_rules(lambda rules: number(rules.min_group_size))
        return sql("size < least - 1e-9", size=size, least=least)

    def native(self, template: str, x: Operand = 0) -> exp.Expr:
        return native(self.dialect, template, x)

    def double(self, x: Operand) -> exp.Expr:
        return self.native(self.dialect.double, x)

    def scaled(self, score: Operand) -> exp.Expr:
        """The score on a scale of 0 to 1."""
        low, high = resolve.score_range(self.spec)
        template = "x" if (low, high) == (0, 1) else "(x - low) / width"
        return sql(template, x=score, low=low, width=high - low)


def by_score_lacks(spec: Spec) -> str | None:
    """Why a spec with a score can't have its amounts by score bin, or None if it can."""
    if spec.control:
        return "is not standardised, so control leaves it out"
    if spec.suppress_below:
        return UNPROTECTED
    has_amounts = any(metric.is_amount for metric in resolve.metrics(spec))
    return None if has_amounts else "needs an amount in select"
