"""The spec's fields. A YAML key, a Python keyword and a flag are all one of these."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PrivateAttr

from fairsql import limits
from fairsql.spec import fields
from fairsql.spec.fields import Keyword, Text
from fairsql.spec.parts import Amounts, Attribute, Check, Expect, Formula, Model, Rules, Wording

Period = Literal["day", "week", "month", "quarter", "year"]
# Other spellings of a field's name.
ALIASES = {"favorable": "favourable"}
# The fields that may hold a password.
ADDRESSES = ("source", "store")
_Favourable = Literal["positive", "negative", "higher", "lower"]


class Fields(Rules):
    # For each field that was read from a spec file: that file's folder, where its paths start.
    _folders: dict[str, Path] = PrivateAttr({})

    name: Text | None = Field(
        None, max_length=200, description="The audit's name in every output. Default: the file's."
    )
    extends: Text | None = Field(
        None, description="Another spec file, whose fields this one overrides."
    )
    source: Text | None = Field(
        None, description="A file, glob, folder, Delta or Iceberg table, database file or URL."
    )
    table: Text | None = Field(None, description="The table or view to audit, as in schema.table.")
    query: Text | None = Field(None, description="One SELECT to audit, in place of a table.")
    where: Text | None = Field(None, description="A SQL condition that rows must meet.")
    dialect: Annotated[Text, Keyword] | None = Field(
        None, description="The SQL to write. Default: the source's."
    )
    timeout: fields.Number | None = Field(
        None, gt=0, le=10**6, description="Seconds after which a statement, or hiding, is stopped."
    )

    task: Annotated[Literal["binary", "multiclass", "regression"], Keyword] = Field(
        "binary",
        description="What label and prediction hold: binary (default), multiclass or regression.",
    )
    classes: fields.Classes | None = Field(
        None, description="Under multiclass, the classes in order, the lowest first."
    )
    label: Text | None = Field(None, description="The column with the true outcome.")
    prediction: Text | None = Field(None, description="The column with the model's decision.")
    score: Text | None = Field(None, description="The column with the model's score.")
    threshold: fields.Threshold | None = Field(
        None, description="score >= threshold is predicted positive. Several may be given."
    )
    top: fields.Top | None = Field(
        None,
        description="In place of threshold: the highest scores, as in 3% or 500. "
        "Several may be given.",
    )
    models: dict[fields.Value, Model] = Field(
        {},
        max_length=limits.MAX_MODELS,
        description="Several models by name, each with its score and cut, or its prediction.",
    )
    positive: fields.Values | None = Field(
        None, description="Label values that count as positive; all others are negative."
    )
    predicted_positive: fields.Values | None = Field(
        None, description="Prediction values that count as positive. Default: those of positive."
    )
    favourable: Annotated[_Favourable, Keyword] | None = Field(
        None,
        description="Which prediction is good for the person: positive or negative, or for "
        "ordered classes and regressions, higher or lower.",
    )
    wording: Wording = Field(
        Wording(), description="Words for sentences: people, predicted, positive and negative."
    )
    missing: fields.Values | None = Field(
        None, description="More texts or codes that mean missing, as -999 may in an amount."
    )
    score_range: fields.Range | None = Field(
        None, description="The lowest and highest possible score. Default: 0,1."
    )
    bins: fields.Bins = Field(
        10, description="A number of equal score bins, or their edges. Default: 10."
    )
    weight: Text | None = Field(None, description="The column with each row's weight.")
    weight_type: Annotated[Literal["frequency", "sampling"], Keyword] | None = Field(
        None, description="Whether a weight counts people (frequency) or is a survey's (sampling)."
    )
    unit: Text | None = Field(
        None, description="The column that identifies a person, if people have several rows."
    )

    by: fields.Groupings = Field(
        (), description="An attribute to compare groups of, or several for their intersection."
    )
    attributes: dict[Text, Attribute] = Field(
        {}, description="Attributes derived from edges, a map, SQL, flags or probabilities."
    )
    intersections: int = Field(
        1, ge=1, le=10, description="Add every combination of up to this many attributes."
    )
    reference: fields.Reference = Field(
        "largest",
        description="largest (default), best, highest, rest, or a group for an attribute.",
    )
    unknown: fields.Values | None = Field(
        None, description="Group values that mean not known. They are counted, and not compared."
    )
    normalize_groups: bool = Field(
        False,
        description="Merge group names that differ only in case, spaces, punctuation or form.",
    )
    max_groups: int = Field(
        limits.MAX_GROUPS,
        ge=1,
        le=limits.MAX_TALLY_ROWS,
        description="Most groups allowed. Default: 10,000.",
    )
    suppress_below: int | None = Field(
        None,
        ge=2,
        le=10**6,
        description="Hide groups with fewer rows or people, and others that would give them away.",
    )
    per: fields.Names = Field((), description="Repeat the audit within each value of this column.")
    control: fields.Names = Field(
        (),
        description="Standardise proportions and means to the pooled mix of this column's values.",
    )
    adjust: fields.Names = Field(
        (),
        max_length=limits.MAX_COVARIATES,
        description="Adjust the gaps in the selection rate and in amounts for this covariate.",
    )
    pair: Text | None = Field(
        None, description="The column that identifies a case which is seen under several groups."
    )
    amounts: Amounts = Field(
        {},
        max_length=limits.MAX_AMOUNTS,
        description="Numbers whose means to compare, such as pay.",
    )
    metrics: dict[Annotated[Text, Keyword], Formula] = Field(
        {}, max_length=limits.MAX_USER_METRICS, description="Your own metrics, as formulas."
    )
    select: fields.Selection = Field(
        (), description="The metrics and criteria to compute. Default: all that the columns allow."
    )
    utility: Annotated[Text, Keyword] | None = Field(
        None,
        description="What frontier holds gaps against, higher being better. Default: accuracy.",
    )

    time: Text | None = Field(None, description="The column with each row's date or time.")
    period: Annotated[Period, Keyword] | None = Field(
        None, description="Repeat the audit for each day, week, month, quarter or year."
    )
    timezone: fields.Zone | None = Field(
        None, description="Where days start and end, as in America/New_York. Default: UTC."
    )
    since: fields.Bound | None = Field(
        None, description="The first day to read: a date, or a span back from today such as 30d."
    )
    until: fields.Bound | None = Field(
        None, description="The first day not to read: a date, or a span back from today."
    )
    checks: tuple[Check, ...] = Field(
        (), max_length=limits.MAX_CHECKS, description="What fairsql check gates on."
    )
    max_age: fields.Age | None = Field(
        None,
        description="Fail the checks if the newest row is older than this, as in 2d, or none. "
        "Default, with stored history: four days, or two longer periods.",
    )
    expect: Expect = Field(
        Expect(),
        description="Checks of the data: min_rows, max_missing_group, min_labelled and unique.",
    )
    label_delay: fields.Span | None = Field(
        None, description="How long labels take to arrive, as in 30d."
    )
    store: Text | None = Field(
        None, description="A database's URL or file that keeps the history. Default: the source."
    )
    lookback: int = Field(
        0, ge=0, le=10_000, description="Stored periods to read again, for rows that arrive late."
    )

    delimiter: fields.Delimiter | None = Field(
        None, description="A text file's delimiter. Default: detected."
    )
    encoding: fields.Encoding | None = Field(
        None, description="A text file's encoding. Default: detected."
    )
    decimal: Literal[".", ","] | None = Field(
        None, description="The decimal mark of numbers held as text. Default: detected."
    )
    sheet: Text | None = Field(None, description="The sheet of an xlsx file.")
    time_format: Text | None = Field(
        None, description="How times are written, as in %d/%m/%Y or unix. Default: detected."
    )
