"""The pieces of a spec: the rules of evidence, a derived attribute, a check and the like."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import Annotated, Any, Literal, Self
from urllib.parse import unquote

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WrapValidator, model_validator

from fairsql import limits
from fairsql.spec.fields import (
    Day,
    Edges,
    GapLimit,
    GroupColumns,
    Groupings,
    Keyword,
    Names,
    Number,
    Portion,
    Quantile,
    Share,
    Span,
    Text,
    Threshold,
    Top,
    Value,
    Values,
)
from fairsql.values import slug, unused_name

# A threshold, a top as in 3% or 500, or None for a model without either.
Cut = float | str | None
DEFAULT_MIN_RATIO = 0.8


class Part(BaseModel):
    # An error must not echo its input, which may be a URL with a password. A part's own validator
    # is built on first use, since most are only ever validated as part of a Spec.
    model_config = ConfigDict(
        frozen=True, extra="forbid", hide_input_in_errors=True, defer_build=True
    )


class Rules(Part):
    """The tolerance, and how evidence becomes a verdict. A check may override any of them."""

    min_ratio: Number | None = Field(
        None, ge=1e-6, le=1, description="Lowest tolerated ratio to the reference. Default: 0.8."
    )
    max_ratio: Number | None = Field(
        None, ge=1, description="Highest tolerated ratio. Default: 1/min_ratio."
    )
    max_difference: GapLimit | None = Field(
        None,
        description=(
            "Largest tolerated difference. If no ratio limit is given, only this is judged."
        ),
    )
    max_standardized_difference: Number | None = Field(
        None,
        ge=0,
        description="Tolerance of scores and amounts, in standard deviations. Default: 0.2.",
    )
    max_calibration_error: Number | None = Field(
        None,
        ge=0,
        description="Tolerance of the calibration metrics. Default: a quarter of the base rate.",
    )
    confidence: Number = Field(
        0.95, ge=0.5, le=0.999999, description="Confidence of the intervals. Default: 0.95."
    )
    decide_by: Annotated[Literal["interval", "estimate"], Keyword] = Field(
        "interval", description="Judge the interval (default) or the bare estimate."
    )
    simultaneous: bool = Field(
        False, description="Widen the intervals for all of a slice's comparisons (Bonferroni)."
    )
    min_group_size: int = Field(
        10, ge=0, le=10**12, description="Smallest denominator that gets a verdict. Default: 10."
    )
    min_share: Share = Field(
        0, description="A group with a smaller share of the known rows, as in 2%, is not judged."
    )
    adverse_only: bool = Field(False, description="Fail a gap only if it is worse for the group.")


def changed_rules(rules: Rules, **changes: Any) -> Rules:
    """Only the `Rules` fields of a spec or a check, with these changes."""
    fields = {name: getattr(rules, name) for name in Rules.model_fields}
    return Rules.model_construct(**fields | changes)


def ratio_limits(rules: Rules) -> tuple[float, float] | None:
    """The tolerated ratios, or None where `max_difference` has replaced them."""
    if rules.max_difference is not None and rules.min_ratio is None and rules.max_ratio is None:
        return None
    lowest = rules.min_ratio or DEFAULT_MIN_RATIO
    return lowest, rules.max_ratio or 1 / lowest


class Attribute(Part):
    """A grouping attribute derived from a column, the author's SQL, or a column for each group."""

    column: Text | None = Field(None, description="The column to band or to map.")
    edges: Edges | None = Field(None, description="Where each band after the first starts.")
    map: dict[Value, Values] | None = Field(
        None, min_length=1, description="Each new group, with the values that it holds."
    )
    sql: Text | None = Field(None, description="An expression whose value is the group.")
    flags: GroupColumns | None = Field(
        None,
        max_length=limits.MAX_FLAGS,
        description="A yes-or-no column for each group. A row may be in several groups.",
    )
    probabilities: GroupColumns | None = Field(
        None,
        max_length=limits.MAX_PROBABILITIES,
        description="For each group, the column with the probability that a row belongs to it.",
    )

    @property
    def group_columns(self) -> dict[str, str]:
        """By group, its own column. It is empty if one value tells a row's group."""
        return self.flags or self.probabilities or {}

    @model_validator(mode="after")
    def _is_derived_one_way(self) -> Self:
        origins = [*filter(None, [self.column, self.sql, self.flags, self.probabilities])]
        ways = [*filter(None, [self.edges, self.map, self.group_columns])]
        if len(origins) != 1 or len(ways) > 1:
            raise ValueError("give column with edges, column with map, sql, flags or probabilities")
        listed = [value for values in (self.map or {}).values() for value in set(values)]
        if twice := sorted({value for value in listed if listed.count(value) > 1}):
            raise ValueError(f'map lists "{twice[0]}" under two names. Keep one')
        return self


class Model(Part):
    """One of several models that were run on the same rows."""

    score: Text | None = Field(None, description="The column with its score.")
    prediction: Text | None = Field(None, description="The column with its decision.")
    threshold: Threshold | None = Field(None, description="Its threshold, or several.")
    top: Top | None = Field(
        None, description="The share or count of highest scores to select, in place of threshold."
    )

    @model_validator(mode="after")
    def _decides_one_way(self) -> Self:
        if sum(way is not None for way in (self.prediction, self.threshold, self.top)) > 1:
            raise ValueError("give one of prediction, threshold and top")
        return self

    @property
    def cut_field(self) -> str | None:
        return "top" if self.top else None if self.threshold is None else "threshold"

    @property
    def inputs(self) -> set[str]:
        given = {"prediction": self.prediction or self.cut_field, "score": self.score}
        return {role for role, present in given.items() if present}

    @property
    def thresholds(self) -> tuple[float, ...]:
        if self.threshold is None:
            return ()
        return self.threshold if isinstance(self.threshold, tuple) else (self.threshold,)

    @property
    def tops(self) -> tuple[str, ...]:
        if self.top is None:
            return ()
        return tuple(map(str, self.top if isinstance(self.top, tuple) else (self.top,)))

    @property
    def cuts(self) -> tuple[Cut, ...]:
        return self.thresholds or self.tops or (None,)


class OwnMetric(Part):
    """A metric of the author's that has a side."""

    formula: Value = Field(description="Arithmetic over counts and other metrics.")
    better: Annotated[Literal["lower", "higher"], Keyword] | None = Field(
        None, description="Which values are better for a group."
    )


def _own_metric(value: Any, as_either: Callable[[Any], str | OwnMetric]) -> str | OwnMetric:
    # Pydantic would try each member of the union, and report one mistake once for each.
    if isinstance(value, Mapping):
        return OwnMetric.model_validate(value)
    if isinstance(value, list | None):
        raise ValueError("expected a formula, or {formula: ..., better: lower}")
    return as_either(value)


Formula = Annotated[Value | OwnMetric, WrapValidator(_own_metric)]


class Amount(Part):
    """A number whose mean, or else a quantile, is compared between groups in its own units."""

    column: Text | None = Field(None, description="Its column. Default: the amount's name.")
    sql: Text | None = Field(None, description="An expression, in place of a column.")
    among: Annotated[Literal["all", "selected", "positive", "negative"], Keyword] = Field(
        "all", description="The rows: all, those predicted positive (selected), or by their label."
    )
    quantile: Quantile | None = Field(
        None, description="A quantile to compare in place of the mean, as in median or 0.9."
    )
    log: bool = Field(False, description="Compare geometric means. Values must be above 0.")
    better: Annotated[Literal["lower", "higher"], Keyword] | None = Field(
        None, description="Which values are better for a person."
    )
    max_difference: GapLimit | None = Field(
        None,
        description=(
            "The largest gap, in the amount's units or as a share of the reference's mean (3%)."
        ),
    )
    min_ratio: Number | None = Field(
        None, ge=1e-6, le=1, description="Lowest tolerated ratio. Default: 1/max_ratio."
    )
    max_ratio: Number | None = Field(
        None, ge=1, description="Highest tolerated ratio. Default: 1/min_ratio."
    )

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if self.column and self.sql:
            raise ValueError("give column or sql, not both")
        if self.log and self.quantile:
            raise ValueError("log makes no difference to a quantile. Keep one of them")
        return self


def _amounts(value: Any) -> Any:
    """A column's name by itself stands for its mean over all rows."""
    if isinstance(value, Mapping):
        own: dict[Any, Any] = {
            name: {} if given is None else given for name, given in value.items()
        }
        return {name: {"column": x} if isinstance(x, str) else x for name, x in own.items()}
    columns = [value] if isinstance(value, str) else value
    if not (isinstance(columns, list | tuple) and all(isinstance(c, str) for c in columns)):
        return value
    found: dict[str, dict[str, str]] = {}
    for column in dict.fromkeys(columns):
        stem = slug(column) if slug(column)[0].isalpha() else f"x_{slug(column)}"
        found[unused_name(stem[:27], found)] = {"column": column}
    return found


Amounts = Annotated[dict[Annotated[Text, Keyword], Amount], BeforeValidator(_amounts)]


class Wording(Part):
    """What sentences call the people and their outcomes."""

    people: Text = Field("people", description="In the plural, as in defendants.")
    predicted: Text = Field(
        "were predicted positive", description="A positive prediction, as in were rated high risk."
    )
    positive: Text = Field("were truly positive", description="A positive label, as in reoffended.")
    negative: Text = Field(
        "were truly negative", description="A negative label, as in did not reoffend."
    )


class Expect(Part):
    """What a period's rows must be like, or without periods all the rows."""

    min_rows: int | None = Field(None, ge=1, le=10**15, description="The fewest rows.")
    max_missing_group: Portion | None = Field(
        None, description="The largest share of rows whose group is missing or unknown."
    )
    min_labelled: Portion | None = Field(
        None, description="The smallest share of rows that have a label."
    )
    unique: Names | None = Field(
        None, min_length=1, description="The columns that identify a row within its period."
    )


class Baseline(Part):
    """The days whose gap is known. They are fixed, since a rolling baseline misses a slow drift."""

    since: Day = Field(description="Its first day.")
    until: Day = Field(description="The first day after it.")


class Acceptance(Part):
    """A group or a slice that does not block for a while, though it fails or is lost."""

    group: Text = Field(description="A group_key as in sex=F, a slice as in site=Leeds, or both.")
    until: Day = Field(description="The day on which it blocks again.")
    reason: Text | None = Field(None, description="Why it is accepted. Printed with the alert.")

    def split(self, per: Collection[str]) -> tuple[dict[str, str], str]:
        """The values that it names of these `per` columns, and the group's key, if it has one."""
        values, of_group = {}, []
        for part in self.group.split("&"):
            name, sign, value = part.partition("=")
            if sign and unquote(name) in per:
                values[unquote(name)] = value.replace("%26", "&").replace("%25", "%")
            else:
                of_group.append(part)
        return values, "&".join(of_group)


class Check(Rules):
    """A condition that `fairsql check` gates on."""

    name: Text | None = Field(None, description="Default: made from what it checks.")
    criterion: Annotated[Text, Keyword] | None = Field(None, description="The criterion to check.")
    metric: Annotated[Text, Keyword] | None = Field(None, description="The metric to check.")
    model: Value | None = Field(None, description="The name of the model to judge. Default: all.")
    by: Groupings = Field((), description="Some of the spec's attributes. Default: all.")
    severity: Annotated[Literal["error", "warn"], Keyword] = Field(
        "error", description="Whether an offending row blocks, or only warns."
    )
    strict: bool = Field(
        False, description="Whether every verdict other than a pass counts against the check."
    )
    lag: int = Field(0, ge=0, le=limits.MAX_WINDOW, description="Ended periods to skip.")
    window: int = Field(1, ge=1, le=limits.MAX_WINDOW, description="Periods to pool.")
    periods: Annotated[Literal["latest", "all"], Keyword] = Field(
        "latest", description="Judge the latest ended period, or all."
    )
    max_age: Span | None = Field(None, description="Fail if the newest row is older than this.")
    baseline: Baseline | None = Field(
        None,
        description=(
            "The dates to compare with. The check judges the change in the gap since then."
        ),
    )
    max_change: GapLimit | None = Field(
        None, description="How far the gap may pass the baseline's. On a ratio, default 0.1."
    )
    accept: tuple[Acceptance, ...] = Field(
        (), max_length=limits.MAX_CHECKS, description="Groups or slices that do not block for now."
    )
    note: Text | None = Field(None, description="An owner or a runbook, printed with a failure.")

    @model_validator(mode="after")
    def _has_one_subject(self) -> Self:
        if self.criterion and self.metric:
            raise ValueError("give criterion or metric, not both")
        if not (self.criterion or self.metric or self.max_age):
            raise ValueError("say what to check, as in criterion: equal_fpr or metric: fpr")
        if self.max_change is not None and not self.baseline:
            raise ValueError(
                "max_change needs a baseline, as in baseline: {since: ..., until: ...}"
            )
        if self.model and not (self.criterion or self.metric):
            raise ValueError("model needs a criterion or a metric")
        if (self.baseline or self.accept) and not (self.criterion or self.metric):
            raise ValueError("baseline and accept need a criterion or a metric")
        return self


# The model of each nested part, by the name of the field that holds it.
PARTS: dict[str, type[Part]] = {
    "checks": Check,
    "baseline": Baseline,
    "accept": Acceptance,
    "expect": Expect,
    "attributes": Attribute,
    "models": Model,
    "metrics": OwnMetric,
    "amounts": Amount,
    "wording": Wording,
}
