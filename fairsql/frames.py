"""What `fairsql.audit` returns."""

from __future__ import annotations

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, overload

from fairsql.export import pages, report
from fairsql.export.report.outline import Outline
from fairsql.export.summary import Summary
from fairsql.plan import tables
from fairsql.run import Run

if TYPE_CHECKING:
    import altair as alt
    import pandas as pd


class Audit:
    """The result tables as pandas DataFrames, each derived from the one scan when first used.

    A table for which the spec lacks the inputs has its columns and no rows, unless it says so.
    """

    def __init__(self, run: Run) -> None:
        self._run = run

    def _table(self, name: str) -> pd.DataFrame:
        return self._run.results.frame(name)

    def _required(self, name: str) -> pd.DataFrame:
        return self._table(tables.required(self._run.results.question, name).name)

    @property
    def groups(self) -> pd.DataFrame:
        """A row for each group, with its counts and a column for each metric."""
        return self._table("groups")

    @property
    def disparities(self) -> pd.DataFrame:
        """A row for each group and metric, compared with the reference."""
        return self._table("disparities")

    @property
    def criteria(self) -> pd.DataFrame:
        """A row for each group and criterion, with its verdict."""
        return self._table("criteria")

    @property
    def calibration(self) -> pd.DataFrame:
        """A row for each group and score bin."""
        return self._table("calibration")

    @property
    def findings(self) -> pd.DataFrame:
        """The failing comparisons, the furthest beyond the tolerance first."""
        return self._table("findings")

    @property
    def tradeoffs(self) -> pd.DataFrame:
        """A row for each group: what differing base rates make impossible."""
        return self._table("tradeoffs")

    @property
    def confusion(self) -> pd.DataFrame:
        """Under multiclass, a row for each group, true class and predicted class."""
        return self._table("confusion")

    @property
    def by_score(self) -> pd.DataFrame:
        """A row for each group, score bin and amount."""
        return self._table("by_score")

    @property
    def impact(self) -> pd.DataFrame:
        """A row for each group, with its impact ratio. An error if the spec has no `favourable`."""
        return self._required("impact")

    @property
    def changes(self) -> pd.DataFrame:
        """Under `models`, a row for each later model, group and metric, against the first."""
        return self._table("changes")

    @property
    def frontier(self) -> pd.DataFrame:
        """A row for each model and cut, with its utility and worst gap."""
        return self._required("frontier")

    @property
    def adjusted(self) -> pd.DataFrame:
        """Each gap, allowing for the covariates. An error if the spec has no `adjust`."""
        return self._required("adjusted")

    @property
    def pairs(self) -> pd.DataFrame:
        """Each gap within the cases that both groups have. An error if the spec has no `pair`."""
        return self._required("pairs")

    @property
    def drivers(self) -> pd.DataFrame:
        """Each raw gap, split by stratum or covariate. It needs `control` or `adjust`."""
        return self._required("drivers")

    @property
    def checks(self) -> pd.DataFrame:
        """A row for each check, group and slice. An error if the spec has no checks."""
        self._run.results.question.checklist.required()
        return self._table("checks")

    @property
    def passed(self) -> bool:
        """Whether no row of `checks` blocks: what `fairsql check` exits 0 on."""
        return not self.checks["blocking"].any()

    @property
    def notes(self) -> list[str]:
        """What was missing, left out or worth a second look."""
        return list(self._run.notes)

    @property
    def sql(self) -> str:
        """The statement that was sent to the source. On DuckDB it runs in two halves."""
        return self._run.sql()

    @cached_property
    def _summary(self) -> Summary:
        return Summary(self._run)

    def summary(self, format: str = "text") -> str:
        """Who is worse off and by how much, as "text" or "markdown"."""
        return self._summary.written(format)

    def __getstate__(self) -> dict[str, Run]:
        return {"_run": self._run}

    @cached_property
    def _outline(self) -> Outline:
        report.require_extra()
        return Outline(self._summary)

    def to_html(
        self, path: str | os.PathLike[str], *, layout: str = "full", description: str | None = None
    ) -> None:
        """Write the report: one file that opens offline. The full one needs the `report` extra.

        The layouts "memo" and "impact" are short pages, which take a `description` of the data.
        """
        pages.PageRequest(layout, "html", description).save(self._summary, Path(path))

    @overload
    def to_markdown(
        self, path: None = None, *, layout: str = ..., description: str | None = None
    ) -> str: ...

    @overload
    def to_markdown(
        self, path: str | os.PathLike[str], *, layout: str = ..., description: str | None = None
    ) -> None: ...

    def to_markdown(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        layout: str = "memo",
        description: str | None = None,
    ) -> str | None:
        """Write the one-page memo, or the layout "impact". Without a path, return the text."""
        request = pages.PageRequest(layout, "markdown", description)
        if path is None:
            return request.text(self._summary)
        request.save(self._summary, Path(path))
        return None

    def chart(self, name: str, metric: str | None = None) -> alt.ConcatChart:
        """One of the report's charts, in Altair. It needs the `report` extra.

        The names are rates, ratios, calibration, scores, thresholds, roc, trend, tradeoffs,
        confusion, by_score, frontier, adjusted, drivers and pairs. With a metric, those that have
        several show it alone.
        """
        outline = self._outline
        from fairsql.export.report import charts

        return charts.chart(outline, name, metric)

    def _repr_html_(self) -> str:
        return pages.for_notebook(self._summary)

    def __repr__(self) -> str:
        size = "" if self._run.n_rows is None else f"{self._run.n_rows:,} rows from "
        return f"<fairsql.Audit of {size}{self._run.title}>"
