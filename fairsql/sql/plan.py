"""A question as it is being compiled: for a dialect, over a tally, on the way to one table."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from sqlglot import exp

from fairsql.dialects import Dialect
from fairsql.errors import SpecError
from fairsql.metrics import Metric, Scale
from fairsql.plan import Question
from fairsql.spec.checklist import NamedCheck
from fairsql.spec.parts import Rules
from fairsql.spec.resolve import grouping_name
from fairsql.sql import model_axis
from fairsql.sql.core.expressions import Operand, among, lookup, native, number, sql, truth
from fairsql.sql.fits import Fits
from fairsql.sql.tally.layout import TallyLayout

# In `changes` with several later models: the one that a row of the first model is held against.
LATER_MODEL = "later_model"
# Under `flags` and `probabilities`: the listed group for which the tally counts the rows once more.
COUNTED_FOR = "counted_for"


@dataclass(frozen=True)
class ValidatedTally:
    """Facts from a tally that was fetched and found valid, so that SQL need not check it again."""

    # The models with scores off the scale. One without a name is "".
    unscaled_models: tuple[str, ...] = ()
    # Where the spec does not list them: each class's name, and its spellings in the tally.
    classes: Mapping[str, Sequence[str]] | None = None
    has_missing_labels: bool = True


class AddedPeriods(NamedTuple):
    """What the last run added to a stored tally, as period numbers or columns that hold them."""

    # The first period that has ended since the run before, and the first that may have new rows.
    first_ended: int | str
    first_filled: int | str

    @property
    def columns(self) -> list[str]:
        return [name for name in self if isinstance(name, str)]


@dataclass(frozen=True)
class Plan:
    question: Question
    dialect: Dialect

    # The next fields describe the tally. `sql.planning` gives a plan its layout.
    layout: TallyLayout = field(default_factory=TallyLayout)
    validated: ValidatedTally | None = None
    # Whether the source showed, before the scan, that every row has a label.
    has_every_label: bool = False
    # For a stored tally: the first day that its last scan did not see whole, and whether the
    # intersection of all the attributes is stored with it.
    scanned_until: datetime.date | None = None
    has_intersection: bool = False
    added: AddedPeriods | None = None
    # Under `suppress_below`: whether its hidden groups have been found and marked.
    suppression_applied: bool = False
    # Whether the tally has a `period_number`, though the question takes all periods as one.
    pools_periods: bool = False
    # Under `adjust`: what the models have found, once they have been fitted.
    fits: Fits | None = None

    # The remaining fields describe the result table. `only` names its metrics, if it needs just
    # some.
    only: frozenset[str] | None = None
    # Extra metrics to compute, such as the frontier's utility, that the audit does not compare.
    also: tuple[Metric, ...] = ()
    # The checks being compiled. Each is then a slice with rules of its own.
    checks: tuple[NamedCheck, ...] = ()
    # `score_bin` or `stratum`, if each of those is a slice of its own.
    split_by: str | None = None
    # Whether each model is to be held against the first, row by row.
    is_paired: bool = False
    # Whether the gaps that `adjust` or `pair` applies to are given in place of the raw ones.
    is_like_for_like: bool = False

    def require_standalone(self) -> None:
        """Refuse SQL that would run only on a connection of fairsql's."""
        if self.question.sampling.unit and self.dialect.session.lent_md5:
            raise SpecError(
                f"unit needs MD5, which {self.dialect.name} lacks, so no standalone SQL can allow "
                "for it. Use fairsql audit, check or materialize, which supply it."
            )

    def under(self, question: Question) -> Plan:
        """The same tally, read for another question."""
        return replace(self, question=question)

    def narrowed(self, names: Iterable[str]) -> Plan:
        return replace(self, only=frozenset(names))

    def covers(self, other: Plan) -> bool:
        """Whether the other differs only in having fewer metrics, so that these rows can serve."""
        return replace(other, only=self.only) == self

    @cached_property
    def metrics(self) -> list[Metric]:
        chosen = [m for m in self.question.metrics if self.only is None or m.name in self.only]
        names = {metric.name for metric in chosen}
        return chosen + [metric for metric in self.also if metric.name not in names]

    def is_metric(self, test: Callable[[Metric], object]) -> exp.Expr:
        """Whether the row's metric meets the test."""
        chosen = (metric.name for metric in self.metrics if test(metric))
        return among("metric", chosen, (metric.name for metric in self.metrics))

    def is_attribute(self, names: Iterable[str]) -> exp.Expr:
        """Whether a comparison is of one of these attributes."""
        return among("attribute", names, self.groupings)

    def is_compared_like_for_like(self) -> exp.Expr:
        """Whether the row's gap is an adjusted or a paired one."""
        own = self.question.like_for_like
        if not (own and self.is_like_for_like):
            return truth(False)
        is_listed = self.is_metric(lambda metric: metric in own.metrics)
        return sql("x AND attribute <> '(all)'", x=is_listed)

    @cached_property
    def scales(self) -> list[Scale]:
        """The scales on which any metric is judged, by default or in a check."""
        judged = [*self.metrics, *(metric for each in self.checks for metric in each.judged)]
        return list(dict.fromkeys(metric.scale for metric in judged))

    def has_scale(self, scale: Scale) -> exp.Expr:
        """Whether the row is judged on this scale."""
        chosen = (each.value for each in self.scales if each is scale)
        return among("judged_on", chosen, (each.value for each in self.scales))

    def by_metric(self, build: Callable[[Metric], exp.Expr]) -> exp.Expr:
        return lookup("metric", {m.name: build(m) for m in self.metrics}, complete=True)

    @cached_property
    def is_binned(self) -> bool:
        return any(metric.needs_score_bins for metric in self.metrics)

    @cached_property
    def has_quantiles(self) -> bool:
        return any(metric.quantile for metric in self.metrics)

    @cached_property
    def ranks_scores(self) -> bool:
        return any(metric.ranks_scores for metric in self.metrics)

    @property
    def bin_edges(self) -> Sequence[float]:
        """The edges of `score_bin`. For AUC, the bins at both ends are first split finer."""
        cells = self.layout.cells
        return sorted({*cells.edges, *cells.tails}) if self.ranks_scores else cells.edges

    @property
    def needs_label_ranges(self) -> bool:
        """Whether a range of scores without labels would make some metric undefined."""
        needs_labels = any("label" in metric.needs for metric in self.metrics)
        return self.question.has_score and needs_labels and not self.has_every_label

    @property
    def has_score_bins(self) -> bool:
        return self.is_binned or self.split_by == "score_bin"

    @property
    def if_valid(self) -> exp.Expr | None:
        return None if self.validated else sql("flaw IS NULL")

    @cached_property
    def groupings(self) -> dict[str, tuple[str, ...]]:
        """The groupings in the tally. Suppression also needs the intersection of all attributes."""
        membership, is_stored = self.question.membership, self.layout.is_stored
        has_finest = self.has_intersection if is_stored else self.question.suppress_below
        finest = [membership.finest_grouping] if has_finest and not self.suppression_applied else []
        return {**membership.groupings, **{grouping_name(own): own for own in finest}}

    @property
    def keys(self) -> Mapping[str, str]:
        """The tally's column for each attribute."""
        return self.question.attributes.keys

    @property
    def tally_slices(self) -> list[str]:
        """The axes along which the rows are divided, and not repeated."""
        return [axis.key for axis in self.question.axes if not axis.values]

    @property
    def data_slices(self) -> list[str]:
        has_several_pairs = self.is_paired and len(self.question.models.named) > 2
        own = filter(None, [self.split_by, LATER_MODEL if has_several_pairs else None])
        return [*(axis.key for axis in self.question.axes), *own, *self.listing_keys]

    @property
    def listing_keys(self) -> list[str]:
        """Each listed group is a slice of its own, until it has been put beside its reference."""
        return [COUNTED_FOR] if self.question.membership.listed else []

    @property
    def recount_keys(self) -> list[str]:
        """The keys for each of whose values the tally counts all of a slice's rows again."""
        return [*model_axis.keys(self.question), *self.listing_keys, "attribute"]

    @property
    def slices(self) -> list[str]:
        return ["check_name", *self.data_slices] if self.checks else self.data_slices

    @property
    def series_slices(self) -> list[str]:
        """The slice keys other than the period, which identify one time series."""
        return [key for key in self.slices if key != "period"]

    @property
    def part_keys(self) -> list[str]:
        """What a group's rows are split by until its metrics are estimated."""
        used = {"stratum": self.question.control, "score_bin": self.is_binned}
        return [key for key, is_used in used.items() if is_used]

    @property
    def attribute_keys(self) -> list[str]:
        """What identifies a set of groups that together hold each of a slice's rows once."""
        return [*self.slices, "attribute", "side"]

    @property
    def group_keys(self) -> list[str]:
        return [*self.attribute_keys, "group_key"]

    @property
    def all_rules(self) -> list[Rules]:
        return [check.rules for check in self.checks] or [self.question.rules]

    def by_rules(self, build: Callable[[Rules], exp.Expr]) -> exp.Expr:
        """An expression that depends on the rules in force, which each check may set."""
        if not self.checks:
            return build(self.question.rules)
        return self.by_check(lambda each: build(each.rules))

    def by_check(self, build: Callable[[NamedCheck], exp.Expr]) -> exp.Expr:
        return lookup("check_name", {each.name: build(each) for each in self.checks}, complete=True)

    def is_check(self, test: Callable[[NamedCheck], object]) -> exp.Expr:
        """Whether the row's check meets the test."""
        chosen = (each.name for each in self.checks if test(each))
        return among("check_name", chosen, (each.name for each in self.checks))

    @property
    def size_column(self) -> str:
        """The count that says how many rows there are. Survey weights may be on any scale."""
        return "n_rows" if self.question.sampling.has_survey_weights else "n"

    @property
    def has_baselines(self) -> bool:
        return any(each.baseline for each in self.checks)

    def too_small(self, size: Operand) -> exp.Expr:
        """Whether `size` is under `min_group_size`, allowing for rounding in sums of weights."""
        least = self.by_rules(lambda rules: number(rules.min_group_size))
        return sql("size < least - 1e-9", size=size, least=least)

    def native(self, template: str, x: Operand = 0) -> exp.Expr:
        return native(self.dialect, template, x)

    def double(self, x: Operand) -> exp.Expr:
        return self.native(self.dialect.double, x)

    def integer(self, x: Operand) -> exp.Expr:
        return self.native(self.dialect.integer, x)

    def as_text(self, x: exp.Expr) -> exp.Expr:
        """Text as it is returned or stored. A bare NULL would have no type."""
        return self.native(self.dialect.no_text if type(x) is exp.Null else self.dialect.shown, x)

    def scaled(self, score: Operand) -> exp.Expr:
        """The score on a scale of 0 to 1."""
        low, high = self.question.scale.range
        template = "x" if (low, high) == (0, 1) else "(x - low) / width"
        return sql(template, x=score, low=low, width=high - low)
