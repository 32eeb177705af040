"""The impact table as a page that can be published. It states figures, and judges none."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from functools import cached_property

from fairsql.errors import listing
from fairsql.export import settings
from fairsql.export.document import DocumentSection, Facts, FigureTable, Paragraph
from fairsql.export.reasons import in_plain_words
from fairsql.export.text import (
    Key,
    amount,
    capitalised,
    figure,
    grouped,
    is_hidden,
    shown_name,
    slice_title,
    title_of,
)
from fairsql.plan import tables
from fairsql.plan.reasons import COMPARATOR, HIDDEN, UNKNOWN
from fairsql.run import Run
from fairsql.run.local_database import Record
from fairsql.run.notes.impact import FOUR_FIFTHS, is_low, passed_over, ratio_limit
from fairsql.values import TOTAL, number_text
from fairsql.version import VERSION

TITLE = "Adverse-impact table"
_NOTICE = (
    "This page is neither legal advice nor an independent audit, and it draws no legal conclusion."
)
_TO_FILL_IN = (
    "For the auditor to fill in: where the data came from, the time and the people that it covers, "
    "and why it was used."
)
# The settings that the page lists. The others concern verdicts and metrics that it leaves out.
_SETTINGS = ("Rows", "Time", "Weights", "Missing")
_LOW, _MOST_NAMES = "\N{DAGGER}", 6


def impact_page(run: Run, description: str | None) -> DocumentSection:
    return _Page(run).document(description)


class _Page:
    def __init__(self, run: Run) -> None:
        self._run, self._question = run, run.results.question
        table = tables.required(self._question, "impact")
        self._slices = self._question.slice_names
        self._rows = run.results.records(table.name)
        if deciding := self._question.models.having("prediction"):
            self._rows = [row for row in self._rows if row["model"] in deciding]
        self._limit = ratio_limit(self._question)
        self._is_scoring = all(own.tops == ("50%",) for own in self._question.models.every)
        self._is_scoring &= self._question.direction.favourable == "positive"
        self._people = "rows" if self._question.sampling.unit else self._question.wording.people
        is_weighted = self._question.sampling.has_survey_weights
        self._counted = f"weighted {self._people}" if is_weighted else self._people
        self._decision = "a decision" if self._question.models.columns("prediction") else "a score"

    def document(self, description: str | None) -> DocumentSection:
        paragraphs = re.split(r"\n\s*(?:\n|(?=[-*] |\d+[.)] ))", (description or "").strip())
        about = [Paragraph(" ".join(text.split())) for text in paragraphs if text]
        blocks: list[DocumentSection | Paragraph | Facts] = [
            Paragraph(self._overview()),
            Paragraph(_NOTICE, "notice"),
            Facts(list(self._facts())),
            DocumentSection("About the data", about or [Paragraph(_TO_FILL_IN, "blank")]),
            *self._every_slice(),
            DocumentSection(
                "How to read it", [Paragraph(text, "aside") for text in self._method()]
            ),
        ]
        return DocumentSection(TITLE, blocks)

    def _is_low(self, row: Record) -> bool:
        return is_low(row, self._limit)

    def _overview(self) -> str:
        others = (row for row in self._rows if row["reason"] != COMPARATOR)
        ratios = [row for row in others if row["impact_ratio"] is not None]
        is_partial = any(map(is_hidden, self._rows))
        text = "No category could be compared with another."
        if low := sorted(filter(self._is_low, ratios), key=lambda row: row["impact_ratio"]):
            names = listing((self._named(row, self._ratio(row)) for row in low), _MOST_NAMES)
            count = f"{len(low):,} of {len(ratios):,} comparison{'s' if len(ratios) > 1 else ''}"
            text = f"The impact ratio is under {self._limit:g} in {count}: {names}."
        elif ratios and is_partial:
            text = f"Among the categories that are shown, none is under {self._limit:g}."
        elif ratios:
            text = f"No impact ratio below is under {self._limit:g}."
        unrated = [r for r in self._rows if r["impact_ratio"] is None and not is_hidden(r)]
        if ratios and (titles := {title_of(r): None for r in unrated if r["reason"] != UNKNOWN}):
            where = " in some sections" if self._slices else ""
            text += f" These have no ratio{where}: {listing(titles, _MOST_NAMES)}."
        if higher := passed_over(self._rows):
            rates = (self._named(row, figure(row["rate"], share=True)) for row in higher)
            text += (
                " These are too small to be the comparator, but have a higher rate: "
                f"{listing(rates, _MOST_NAMES)}. Against that rate, the ratios would be lower."
            )
        if not is_partial:
            return text
        # The words are the same whether or not a hidden category has a low ratio.
        caution = (
            "Some figures are hidden, so this page can't show whether every category has an "
            f"impact ratio of {self._limit:g} or more."
        )
        return f"{text} {caution}" if low else f"{caution} {text}"

    def _named(self, row: Record, value: str) -> str:
        where = f"{self._title(row)}: " if self._slices else ""
        return f"{title_of(row)} ({where}{value})"

    def _title(self, row: Record) -> str:
        parts = [slice_title({axis: row[axis.name]}) for axis in self._question.axes]
        if period := self._question.period:
            parts[0] = f"the {period} from {row['period']}" if row["period"] else "no date"
        return ", ".join(filter(None, parts))

    def _facts(self) -> Iterator[tuple[str, str]]:
        run, question = self._run, self._question
        yield "Date of the audit", f"{run.made_at:%Y-%m-%d} (UTC), with fairsql {VERSION}"
        # Subtracting the tables' rows from the total would reveal the few without a decision.
        yield "Data", run.title if question.suppress_below else run.subject
        given = list(settings.settings(run))
        for term, meaning in given:
            if term == "Predicted positive":
                kind = (
                    "Favourable" if question.direction.favourable == "positive" else "Unfavourable"
                )
                yield f"{kind} outcome", meaning
        yield from ((term, meaning) for term, meaning in given if term in _SETTINGS)
        if question.sampling.unit:
            yield "Counted", "rows, of which one person may have several"
        if question.suppress_below:
            yield "Hidden", settings.on_hiding(question)

    def _every_slice(self) -> Iterator[DocumentSection]:
        groups = grouped(
            self._run.results.records("groups"), [*self._question.slice_names, "attribute"]
        )
        for key, rows in grouped(self._rows, self._slices).items():
            by_attribute = [
                self._table(key, attribute, own, groups[*key, attribute])
                for (attribute,), own in grouped(rows, ["attribute"]).items()
            ]
            size = Paragraph(self._size(key, *groups[*key, TOTAL]))
            yield DocumentSection(
                capitalised(self._title(rows[0])) or "Results", [size, *by_attribute]
            )

    @cached_property
    def _medians(self) -> dict[Key, float]:
        """By slice, for a scoring rate. A median is one person's score, so hiding leaves it out."""
        if not self._is_scoring or self._question.suppress_below:
            return {}
        found = {}
        for row in self._run.results.of_totals(["cut", "highest_left", "share_taken"]):
            if (median := row["highest_left"]) is not None:
                is_halved = math.isclose(row["share_taken"], 0.5, rel_tol=1e-12)
                key = tuple(row[name] for name in self._slices)
                found[key] = (median + row["cut"]) / 2 if is_halved else median
        return found

    def _size(self, key: Key, total: Record) -> str:
        if is_hidden(total):
            return "Every figure here is hidden."
        undecided = total["n_missing_prediction"]
        text = f"In all, there are {amount(total['n'] - undecided)} {self._counted}."
        if self._question.suppress_below:
            undecided = self._run.safe_counts.get((*key, TOTAL))
        if undecided:
            text += f" Another {amount(undecided)} lack {self._decision}, and are in no table."
        if (median := self._medians.get(key)) is not None:
            text += f" The median score is {median:.12g}."
        elif (
            (self._slices or self._is_scoring) and self._question.tops and total["cut"] is not None
        ):
            text += f" The lowest score taken is {number_text(total['cut'])}."
        return text

    def _undecided(self, groups: list[Record]) -> Iterator[str]:
        if self._question.suppress_below:
            # A group's count of rows without a decision may be small, or reveal a small one by
            # subtraction from the total.
            return
        incomplete = [row for row in groups if row["n_missing_prediction"]]
        if counts := [
            f"{shown_name(row['group_name'])} {amount(row['n_missing_prediction'])}"
            for row in incomplete
        ]:
            lacking = f"These {self._counted} lack {self._decision}"
            yield f"{lacking}, and are not counted: {', '.join(counts)}."

    def _table(
        self, key: Key, attribute: str, rows: list[Record], groups: list[Record]
    ) -> DocumentSection:
        known = [row for row in rows if row["reason"] != UNKNOWN]
        outcome = ["Selected", "Selection rate"]
        if self._is_scoring:
            outcome = ["Above the median", "Scoring rate"]
        elif self._question.direction.favourable == "negative":
            outcome = ["Favourable", "Rate"]
        header = ["Category", capitalised(self._counted), *outcome, "Impact ratio"]
        header += [
            f"{self._question.rules.confidence * 100:g}% interval",
            "z",
            "Fisher's p",
            "Shortfall",
        ]
        header += ["Adjusted odds ratio", "Adjusted p"] if self._question.control else []
        lines = [(self._cells(row) + [""] * len(header))[: len(header)] for row in known]
        unknown = [row for row in rows if row["reason"] == UNKNOWN]
        n_unknown = _count(unknown, self._run.safe_counts.get((*key, attribute)), self._counted)
        remarks = [
            f"Unknown {attribute.replace(' & ', ' or ')}, and so in no category: {n_unknown}."
        ]
        remarks += [*_reasons(known), *self._undecided(groups)]
        asides = [Paragraph(text, "aside") for text in remarks]
        # The heading repeats the slice, since a slice may run over several printed pages.
        where = f" ({self._title(rows[0])})" if self._slices else ""
        return DocumentSection(
            f"By {attribute}{where}", [FigureTable(header, lines, "impact"), *asides]
        )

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
        cells.append(f"{_LOW} {self._ratio(row)}" if self._is_low(row) else self._ratio(row))
        if row["reason"] == COMPARATOR:
            return [*cells, "comparator"]
        low, high = row["impact_ratio_low"], row["impact_ratio_high"]
        bounds = f"{_fixed(low, 2)} or more" if high is None else f"{_fixed(low, 2)} to {high:.2f}"
        cells += ["-" if low is None else bounds, _fixed(row["z"], 2), _p(row["fisher_p"])]
        adjusted = (
            [_fixed(row["mh_odds_ratio"], 2), _p(row["mh_p"])] if self._question.control else []
        )
        return [*cells, _fixed(row["shortfall"], 1), *adjusted]

    def _method(self) -> Iterator[str]:
        question = self._question
        unfit = ["unknown", "excluded"] if question.rules.min_share else ["unknown"]
        unfit += ["hidden"] if question.suppress_below else []
        least = question.rules.min_group_size
        few = f" Nor does one of under {least:,} {self._people}, unless all are."
        yield (
            "The impact ratio is a category's rate over that of the comparator, which has the "
            f"highest rate. No {' or '.join(unfit)} category serves as the comparator."
            + (few if least > 1 and not question.rules.min_share else "")
        )
        rule = ", as in the four-fifths rule of thumb" if self._limit == FOUR_FIFTHS else ""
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
        if question.suppress_below:
            yield (
                f"Those without {self._decision} are in no table. Their number is given only for "
                f"a whole section, and only if there are {question.suppress_below:,} or more."
            )
        if question.control:
            yield (
                f"The adjusted figures compare {self._people} of the same "
                f"{' and '.join(question.control)} (Mantel-Haenszel). An odds ratio under 1 is "
                "against the category. All the other figures are unadjusted."
            )


def _fixed(value: float | None, places: int) -> str:
    return "-" if value is None else f"{value:z,.{places}f}"


def _p(value: float | None) -> str:
    return "< 0.001" if value is not None and value < 0.001 else _fixed(value, 3)


def _count(rows: list[Record], known_sum: float | None, noun: str) -> str:
    """The rows' total size as text. `known_sum` includes hidden rows, if it is safe to show."""
    shown = [row["n"] for row in rows if not is_hidden(row)]
    if known_sum is not None or len(shown) == len(rows):
        return f"{amount(sum(shown) if known_sum is None else known_sum)} {noun}"
    return f"{amount(sum(shown))} {noun}, and more that are hidden" if shown else "hidden"


def _reasons(rows: list[Record]) -> Iterator[str]:
    for (reason, is_excluded), own in grouped(rows, ["reason", "excluded"]).items():
        if reason not in (None, COMPARATOR, HIDDEN):
            names = ", ".join(shown_name(row["group_name"]) for row in own)
            words = in_plain_words(reason).replace("its slice", "this section's total")
            yield f"{names}: {'excluded from the ratios, being ' if is_excluded else ''}{words}."
