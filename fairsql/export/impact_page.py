"""The impact table as a page that can be published. It states figures, and judges none."""

from __future__ import annotations

import re
from collections.abc import Iterator

from fairsql.errors import listing
from fairsql.export import settings
from fairsql.export.document import Facts, Figures, Paragraph, Section
from fairsql.export.text import (
    amount,
    figure,
    grouped,
    is_hidden,
    opening,
    shown_name,
    slice_title,
)
from fairsql.run import Run
from fairsql.run.local_database import Record
from fairsql.spec import resolve
from fairsql.spec.parts import ratio_limits
from fairsql.sql import results
from fairsql.sql.axes import slice_names
from fairsql.sql.derive.hiding import HIDDEN
from fairsql.sql.results.impact import COMPARATOR, UNKNOWN
from fairsql.values import TOTAL
from fairsql.version import VERSION

TITLE = "Adverse-impact table"
_NOTICE = (
    "This page is neither legal advice nor an independent audit, and it draws no legal conclusion."
)
_TO_FILL_IN = (
    "For the auditor to fill in: where the data came from, the time and the people that it covers, "
    "and why it was used."
)
# The other settings are of verdicts and of metrics that are not on this page.
_SETTINGS = ("Rows", "Time", "Weights", "One person", "Missing")
_LOW, _FOUR_FIFTHS, _MOST_NAMES = "\N{DAGGER}", 0.8, 6


def impact_page(run: Run, description: str | None) -> Section:
    return _Page(run).document(description)


class _Page:
    def __init__(self, run: Run) -> None:
        self._run, self._spec = run, run.tally.spec
        table = results.required(self._spec, "impact")
        self._slices = [axis.name for axis in table.slices(self._spec)]
        self._rows = run.tally.records(table.name)
        self._limit = (ratio_limits(self._spec) or [_FOUR_FIFTHS])[0]
        self._is_scoring = resolve.tops(self._spec) == ("50%",)
        self._is_scoring &= self._spec.favourable == "positive"
        self._people = "rows" if self._spec.unit else self._spec.wording.people
        self._counted = "weight" if self._spec.weight_type == "sampling" else self._people

    def document(self, description: str | None) -> Section:
        paragraphs = re.split(r"\n\s*\n", (description or "").strip())
        about = [Paragraph(" ".join(text.split())) for text in paragraphs if text]
        blocks: list[Section | Paragraph | Facts] = [
            Paragraph(self._overview()),
            Paragraph(_NOTICE, "notice"),
            Facts(list(self._facts())),
            Section("About the data", about or [Paragraph(_TO_FILL_IN, "blank")]),
            *self._every_slice(),
            Section("How to read it", [Paragraph(text, "aside") for text in self._method()]),
        ]
        return Section(TITLE, blocks)

    def _is_low(self, row: Record) -> bool:
        return bool(row["impact_ratio"] is not None and row["impact_ratio"] < self._limit - 1e-12)

    def _overview(self) -> str:
        ratios = [row for row in self._rows if row["comparator"] and row["reason"] != COMPARATOR]
        ratios = [row for row in ratios if row["impact_ratio"] is not None]
        hidden = " Hidden categories have no ratio here." * any(map(is_hidden, self._rows))
        if not ratios:
            return f"No category could be compared with another.{hidden}"
        low = sorted(filter(self._is_low, ratios), key=lambda row: -row["shortfall"])
        names = (
            f"{shown_name(row['group_name'])} ({self._where(row)}{self._ratio(row)})" for row in low
        )
        which = f": {listing(names, _MOST_NAMES)}" * bool(low)
        count = f"{len(low):,} of {len(ratios):,}" if low else f"none of {len(ratios):,}"
        noun = "comparisons" if len(ratios) > 1 else "comparison"
        return f"The impact ratio is under {self._limit:g} in {count} {noun}{which}.{hidden}"

    def _where(self, row: Record) -> str:
        return f"{slice_title(row, self._slices)}: " * bool(self._slices)

    def _facts(self) -> Iterator[tuple[str, str]]:
        run, spec = self._run, self._spec
        yield "Date of the audit", f"{run.made_at:%Y-%m-%d} (UTC), with fairsql {VERSION}"
        yield "Data", run.subject
        given = list(settings.settings(run.tally))
        for term, meaning in given:
            if term == "Predicted positive":
                opposite = "any decision but this: " * (spec.favourable == "negative")
                yield "Favourable outcome", opposite + meaning
        yield from ((term, meaning) for term, meaning in given if term in _SETTINGS)
        if spec.suppress_below:
            yield "Hidden", settings.on_hiding(spec)

    def _every_slice(self) -> Iterator[Section]:
        groups = self._run.tally.records("groups")
        totals = grouped((g for g in groups if g["attribute"] == TOTAL), slice_names(self._spec))
        for key, rows in grouped(self._rows, self._slices).items():
            size, by_attribute = Paragraph(self._size(*totals[key])), grouped(rows, ["attribute"])
            tables = [self._table(attribute, own) for (attribute,), own in by_attribute.items()]
            title = opening(slice_title(rows[0], self._slices)) or "Results"
            yield Section(title, [size, *tables])

    def _size(self, total: Record) -> str:
        if is_hidden(total):
            return "Every figure here is hidden."
        undecided = total["n_missing_prediction"]
        lacking = "a decision" if self._spec.prediction else "a score"
        others = f" Without {lacking}, and so in no table: {amount(undecided)}." * bool(undecided)
        return f"{opening(self._counted)} in all: {amount(total['n'] - undecided)}.{others}"

    def _table(self, attribute: str, rows: list[Record]) -> Section:
        known = [row for row in rows if row["reason"] != UNKNOWN]
        outcome = ["Selected", "Selection rate"]
        if self._is_scoring:
            outcome = ["Above the median", "Scoring rate"]
        elif self._spec.favourable == "negative":
            outcome = ["Favourable", "Rate"]
        header = ["Category", opening(self._counted), *outcome, "Impact ratio"]
        header += [f"{self._spec.confidence * 100:g}% interval", "z", "Fisher's p", "Shortfall"]
        header += ["Adjusted odds ratio", "Adjusted p"] * bool(self._spec.control)
        lines = [(self._cells(row) + [""] * len(header))[: len(header)] for row in known]
        unknown = [row for row in rows if row["reason"] == UNKNOWN]
        remarks = [_unknowns(attribute, unknown), *_reasons(known)]
        asides = [Paragraph(text, "aside") for text in remarks]
        return Section(f"By {attribute}", [Figures(header, lines), *asides])

    def _ratio(self, row: Record) -> str:
        """With enough digits that a ratio under the limit does not read as the limit."""
        ratio = row["impact_ratio"]
        places = (n for n in range(3, 13) if round(ratio, n) < self._limit)
        return f"{ratio:.{next(places, 3) if self._is_low(row) else 3}f}"

    def _cells(self, row: Record) -> list[str]:
        name = shown_name(row["group_name"])
        if is_hidden(row):
            return [name, "hidden"]
        cells = [
            name,
            amount(row["n"]),
            amount(row["n_favourable"]),
            figure(row["rate"], share=True),
        ]
        if row["impact_ratio"] is None:
            return [*cells, "excluded" if row["excluded"] else "-"]
        cells.append(f"{_LOW} " * self._is_low(row) + self._ratio(row))
        if row["reason"] == COMPARATOR:
            return [*cells, "comparator"]
        low, high = row["impact_ratio_low"], row["impact_ratio_high"]
        bounds = f"{_fixed(low, 2)} or more" if high is None else f"{_fixed(low, 2)} to {high:.2f}"
        cells += ["-" if low is None else bounds, _fixed(row["z"], 2), _p(row["fisher_p"])]
        adjusted = [_fixed(row["mh_odds_ratio"], 2), _p(row["mh_p"])] if self._spec.control else []
        return [*cells, _fixed(row["shortfall"], 1), *adjusted]

    def _method(self) -> Iterator[str]:
        spec = self._spec
        unfit = [f"under {spec.min_share * 100:g}% of the data"] * bool(spec.min_share)
        unfit += ["hidden"] * bool(spec.suppress_below)
        few = (
            f" Nor can one of fewer than {spec.min_group_size:,} {self._people}, beside a larger."
            * (spec.min_group_size > 1)
        )
        yield (
            "The impact ratio is a category's rate over that of the comparator, which has the "
            f"highest rate. A category that is {', or '.join(['unknown', *unfit])} can't be the "
            f"comparator.{few}"
        )
        rule = ", as in the four-fifths rule of thumb" * (self._limit == _FOUR_FIFTHS)
        yield (
            f"{_LOW} marks a ratio under {self._limit:g}{rule}. A ratio under it may be chance, "
            "and one over it may still matter. No ratio says what caused a gap."
        )
        yield (
            "The interval is the range of ratios that the counts leave likely. z is the gap in "
            "standard errors. Fisher's p is the chance of a table as uneven as this, either way, "
            "if the two rates were equal. The shortfall is how many more would have had the "
            "favourable outcome at the two categories' joint rate. Each test stands alone, so "
            "among many a few will be small by chance."
        )
        if spec.control:
            yield (
                f"The adjusted figures compare {self._people} of the same "
                f"{' and '.join(spec.control)} (Mantel-Haenszel). An odds ratio under 1 is against "
                "the category. All the other figures are unadjusted."
            )


def _fixed(value: float | None, places: int) -> str:
    return "-" if value is None else f"{value:z,.{places}f}"


def _p(value: float | None) -> str:
    return "< 0.001" if value is not None and value < 0.001 else _fixed(value, 3)


def _unknowns(attribute: str, rows: list[Record]) -> str:
    shown = [row["n"] for row in rows if not is_hidden(row)]
    count = amount(sum(shown))
    if len(shown) < len(rows):
        count = f"{count}, and more that are hidden" if shown else "hidden"
    return f"Unknown {attribute.replace(' & ', ' or ')}, and so in no category: {count}."


def _reasons(rows: list[Record]) -> Iterator[str]:
    for (reason, is_excluded), own in grouped(rows, ["reason", "excluded"]).items():
        if reason not in (None, COMPARATOR, HIDDEN):
            names = ", ".join(shown_name(row["group_name"]) for row in own)
            # A reader of the page has no use for the name of a field.
            words = re.sub(r" \((min_share|min_group_size|unit)\)", "", reason)
            yield f"{names}: {'excluded from the ratios, being ' * is_excluded}{words}."
