"""Puts into words what the SQL found wrong with the data, and what is worth a note."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from sqlglot import exp

from fairsql import limits
from fairsql.errors import as_flag, listing, suggest
from fairsql.run.derive import Tally
from fairsql.run.local_database import Record
from fairsql.run.remedies import as_task
from fairsql.spec import resolve
from fairsql.sql.core.expressions import case, col, flag, sql
from fairsql.sql.derive import classes, outcomes
from fairsql.sql.plan import Plan
from fairsql.sql.tally import spelling
from fairsql.sql.tally.roll_up import merges
from fairsql.sql.tally.spelling import allows_fractions
from fairsql.values import as_number, loose_name, number_text

_MOST_VALUES_LISTED, _MOST_STRAYS = 10, 3
# As surveys code a missing answer.
_CODE = re.compile(r"(-9|-?99)9*(\.0+)?")


class Diagnosis:
    """The total's rows of a tally, as the compiled SQL reads them."""

    def __init__(self, tally: Tally) -> None:
        self._tally, self._plan, self._spec = tally, tally.plan, tally.spec
        plan, spec = self._plan, self._spec
        self._positives = outcomes.positives(plan)
        self._named = resolve.named_references(spec)
        totals = tally.rows.extend(
            "totals",
            "The cells of all groups together, with their outcomes as they were written.",
            {f"{role}_written": col(role) for role in self._positives},
            where=sql("attribute = '(all)'"),
        )
        rows, flaws = outcomes.readings(plan, totals)
        facts = {f"{role}_problem": case(tests) for role, tests in flaws.items()}
        for role, values in self._positives.items():
            for i, value in enumerate(values or ()):
                test = classes.is_listed if spec.classes else _is_outcome
                facts[f"{role}_is_{i}"] = flag(test(role, value))
        for role in self._positives if spec.task == "multiclass" and not spec.classes else ():
            facts |= {name: col(name) for name in classes.identities(plan, role) if name in rows}
        if "score_min" in rows:
            facts["off_scale"] = flag(outcomes.off_scale(plan))
        rows = rows.extend("facts", "What the messages need.", facts)
        keys = ["label", "prediction", *(f"{role}_written" for role in flaws), *facts]
        keys += ["fault", "score_cell"]
        merged = {name: value for name, value in merges(plan).items() if type(value) is not exp.Sum}
        keys = [key for key in keys if key in rows]
        self._rows = tally.query(rows.aggregate("pooled", "Without slices.", keys, merged))

    @property
    def n_rows(self) -> int:
        return self._count(self._rows)

    @property
    def unscaled(self) -> bool:
        return not self._spec.score_range and self._any("off_scale")

    @cached_property
    def classes(self) -> dict[str, list[str]] | None:
        """Those that were found, where the spec names none: each name with its spellings."""
        if self._spec.task != "multiclass" or self._spec.classes:
            return None
        names, spellings = defaultdict(set), defaultdict(set)
        for role in self._positives:
            for row in self._where(role, 1):
                names[row[f"{role}_key"]].add(row[f"{role}_name"])
                spellings[row[f"{role}_key"]].add(row[f"{role}_written"])
        return {min(names[key]): sorted(spellings[key]) for key in sorted(names)}

    def known(self, plan: Plan) -> Plan:
        """The plan, with what a sound tally shows only as a whole."""
        return replace(plan, known_unscaled=self.unscaled, known_classes=self.classes)

    @staticmethod
    def _count(rows: Iterable[Record]) -> int:
        return sum(row["n_rows"] for row in rows)

    def _any(self, column: str) -> bool:
        return any(row.get(column) for row in self._rows)

    def _where(self, column: str, value: object) -> list[Record]:
        return [row for row in self._rows if row[column] == value]

    def _distinct(self, column: str) -> list[Any]:
        return sorted({row.get(column) for row in self._rows} - {None})

    def problems(self, description: str) -> Iterator[str]:
        """Each stops an audit."""
        spec = self._spec
        if not self.n_rows:
            cuts = [field for field in ("where", "query", "since", "until") if getattr(spec, field)]
            advice = f"Check {' and '.join(cuts)}." if cuts else "Check that it has been loaded."
            yield f"there are no rows to audit in {description}. {advice}"
            return
        for role in self._positives:
            for problem in self._distinct(f"{role}_problem"):
                yield self._outcome_problem(role, problem)
        if len(self.classes or ()) > limits.MAX_CLASSES:
            yield (
                f"{classes.TOO_MANY}: {len(self.classes or ()):,}. Merge some in a query. "
                + as_task(spec, "regression", "If they are numbers on a scale")
            )
        for field in self._distinct("fault"):
            yield self._fault(field, self._where("fault", field))
        if spec.score and spec.score_range and self._any("off_scale"):
            low, high = map(number_text, spec.score_range)
            count = count_of_rows(self._count(self._where("off_scale", 1)))
            yield (
                f'score column "{spec.score}" has {count} outside score_range, {low} to {high}: '
                f"it runs from {self._score_span(' to ')}. Correct --score-range, or use --where."
            )
        for name, group in self._named.items():
            found = flag(outcomes.is_named_group(self._plan, name, group))
            if not self._tally.summary({"found": sql("MAX(x)", x=found)})[0]["found"]:
                known = self._tally.values(name)
                yield f'reference: no row has "{group}" as its {name}. {suggest(group, known)}'

    @property
    def score_span(self) -> tuple[float, float] | None:
        """The lowest and the highest score, if the tally kept them."""
        lowest, highest = self._distinct("score_min"), self._distinct("score_max")
        return (lowest[0], highest[-1]) if lowest else None

    def _score_span(self, between: str) -> str:
        return between.join(map(number_text, self.score_span or ()))

    @staticmethod
    def _counts(role: str, rows: Iterable[Record]) -> dict[str, int]:
        """Each value as it was written, the commonest first."""
        counts: Counter[str] = Counter()
        for row in rows:
            counts[row[f"{role}_written"]] += row["n_rows"]
        return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))

    def _outcome_problem(self, role: str, problem: str) -> str:
        column, positive = getattr(self._spec, role), self._positives[role]
        counts = self._counts(role, (row for row in self._rows if row[role] is not None))
        values = list(counts)
        subject = f'{role} column "{column}"'
        if any((as_number(value) or 0) % 1 for value in values) and not allows_fractions(positive):
            return self._on_fractions(role, subject)
        if self._spec.classes:
            strays = self._counts(role, self._where(role, -1))
            return (
                f"{subject} holds values that are not in classes: {_with_counts(strays)}.\n"
                f"Add them there. {self._as_missing(list(strays)[:_MOST_VALUES_LISTED])}"
            )
        shown = _with_counts(counts)
        holds = f"{subject} holds {len(values):,} value{'s' * (len(values) != 1)}: {shown}."
        field = "positive" if role == "label" else "predicted_positive"
        example = next((value for value in values if as_number(value) == 1), values[:2][-1])
        if problem == outcomes.NEVER_POSITIVE.format(role) and positive:
            named = " or ".join(f'"{value}"' for value in positive)
            hint = suggest(positive[0], values)
            holds += f" None is {named}." + f" {hint}" * hint.startswith("Did")
        elif not positive and (advice := self._on_strays(values)):
            return f"{holds}\n{advice}"
        named = f"which are positive with {field}, for example {as_flag(field, example)}"
        if positive or len(values) < 3:
            return f"{holds}\nSay {named}"
        if len(values) > _MOST_VALUES_LISTED and None not in map(as_number, values):
            advice = as_task(self._spec, "regression", "If the model predicts that number")
            return f"{holds}\n{advice} If they are classes, the task is multiclass."
        advice = as_task(self._spec, "multiclass", "If the model predicts each of them")
        return f"{holds}\n{advice} Or say {named}"

    def _on_fractions(self, role: str, subject: str) -> str:
        spec, column = self._spec, getattr(self._spec, role)
        regression = as_task(spec, "regression", "If the model predicts an amount")
        if spec.task == "multiclass":
            remedy = "If they are classes, list them in classes"
            return f"{subject} holds fractions. {remedy}. {regression}"
        remedy = f"use --score {column} --threshold 0.5 in place of --prediction"
        if role == "label":
            remedy = f"give it as --score {column}; a label is a class, such as 0 or 1"
        scores = f"If they are scores or probabilities, {remedy}."
        return f"{subject} holds fractions. {scores}\n{regression}"

    def _on_strays(self, values: list[str]) -> str | None:
        """Beside 1 and 0, text that is no number is more likely a gap than a third class."""
        strays = [value for value in values if not spelling.is_binary(value)]
        is_flag = any(as_number(v) is not None or len(values) - len(strays) > 1 for v in values)
        if not (0 < len(strays) < len(values) and is_flag) or len(strays) > _MOST_STRAYS:
            return None
        if any(as_number(value) is not None and not _CODE.fullmatch(value) for value in strays):
            return None
        return self._as_missing(strays)

    def _as_missing(self, strays: list[str]) -> str:
        spec, advice = self._spec, "If that means missing, give"
        names = [name for name in (spec.label, spec.prediction, spec.score) if name]
        if {*map(loose_name, strays)} & {*map(loose_name, names)}:
            # The other columns' names are in the same row, and "y" would be read as yes.
            strays += names
            advice = "A header seems to be repeated. Delete those lines, or give"
        return f"{advice} {as_flag('missing', *dict.fromkeys([*(spec.missing or ()), *strays]))}"

    def _fault(self, field: str, rows: list[Record]) -> str:
        count = count_of_rows(self._count(rows))
        examples = {row["fault_value"] for row in rows} - {None}
        example = f', such as "{min(examples)[:40]}"' if examples else ""
        if field == "weight":
            return (
                f'weight column "{self._spec.weight}" is negative, missing or no number in {count}'
                f"{example}. Mend them, or leave them out with --where."
            )
        spec, (kind, _, name) = self._spec, field.partition(".")
        if kind == "attributes":
            column = spec.attributes[name].column
        else:
            column = resolve.amount_columns(spec)[name] if name else getattr(spec, field)
        advice = self._as_missing(sorted(examples)[:_MOST_VALUES_LISTED])
        return f'{field}: column "{column}" is not a number in {count}{example}. {advice}'

    def notes(self) -> Iterator[str]:
        spec = self._spec
        uses = {
            "label": "count in n and the selection rate, and in nothing that needs a label",
            "prediction": "count in n and the base rate, and in nothing that needs a prediction",
        }
        for role in (role for role in uses if getattr(spec, role)):
            if missing := self._count(self._where(role, None)):
                where = f'{role} "{getattr(spec, role)}" is missing in {count_of_rows(missing)}'
                use = (
                    uses[role] if spec.task == "binary" else f"count in nothing that needs a {role}"
                )
                yield f"{where}. They {use}."
            if spec.task == "binary":
                yield from self._on_positives(role)
        if spec.task == "multiclass":
            yield from self._on_classes()
        if spec.score:
            yield from self._score_notes()

    def _on_classes(self) -> Iterator[str]:
        found = {role: self._classes_in(role) for role in self._positives}
        names = self._spec.classes or self.classes or ()
        if len(found) > 1 and all(found.values()) and not found["label"] & found["prediction"]:
            yield (
                "no class is both a label and a prediction, so none is ever right. If the two "
                "columns spell the classes differently, make them agree in a query."
            )
            return
        for role, own in found.items():
            if absent := [f'"{name}"' for name in names if name not in own]:
                yield f"no row's {role} is {listing(absent)}, so some rates are undefined there."

    def _classes_in(self, role: str) -> set[str]:
        if names := self._spec.classes:
            return {name for i, name in enumerate(names) if self._any(f"{role}_is_{i}")}
        written = set(self._distinct(f"{role}_written"))
        return {name for name, spelt in (self.classes or {}).items() if written & set(spelt)}

    def _on_positives(self, role: str) -> Iterator[str]:
        spec, values = self._spec, self._positives[role]
        for i, value in enumerate(values or ()):
            if len(values or ()) > 1 and not self._any(f"{role}_is_{i}"):
                yield f'no {role} is "{value}", which is named as positive. Check its spelling.'
        negatives = self._counts(role, self._where(role, 0))
        if len({"no" if spelling.is_binary(v) else v.strip().lower() for v in negatives}) > 1:
            yield (
                f"{len(negatives):,} values of {role} count as negative: "
                f"{_with_counts(negatives)}. Name any that means missing with --missing."
            )
        readings = self._distinct(role)
        if 0 in readings and 1 not in readings:
            yield f'no row\'s {role} "{getattr(spec, role)}" is positive.'

    def _score_notes(self) -> Iterator[str]:
        spec = self._spec
        if missing := self._count(self._where("score_cell", None)):
            also = " or a prediction" if spec.threshold is not None or spec.top else ""
            yield (
                f'score "{spec.score}" is missing, NaN or infinite in {count_of_rows(missing)}. '
                f"They count in nothing that needs a score{also}."
            )
        ends = map(number_text, self.score_span or ())
        if code := self.unscaled and next(
            (x for x in ends if x[0] == "-" and _CODE.fullmatch(x)), None
        ):
            yield f"the lowest score is {code}. If that means missing, give --missing {code}"
        if self.unscaled and self._plan.may_be_unscaled:
            yield (
                f"scores run from {self._score_span(' to ')}, not 0 to 1, so calibration, Brier "
                f"and AUC are undefined{', and by_score is empty' * bool(spec.amounts)}. "
                "Give the scale, as in "
                f"--score-range {self._score_span(',')}"
            )
        if self.unscaled and self._plan.has_amounts_by_score and not self._plan.may_be_unscaled:
            scale = f"--score-range {self._score_span(',')}"
            yield f"by_score is empty, as the scores are not from 0 to 1. Give {scale}"
        if (cuts_in_percent := resolve.percentages(spec)) and (self.score_span or (0, 0))[1] > 1:
            whole = f"{cuts_in_percent[0] * 100:.12g}"
            yield (
                f"threshold {whole}% is read as {number_text(cuts_in_percent[0])}, and scores run "
                f"from {self._score_span(' to ')}. It is a score, and no share of the rows. "
                f"For those above that percentile, give --top {100 - float(whole):.12g}%. "
                f"For a score of {whole}, give --threshold {whole}"
            )
        cuts = resolve.thresholds(spec)
        cells = self._distinct("score_cell")
        if (
            len(cuts) == 1
            and cells
            and not cells[0] < self._plan.layout.cells.first_at(cuts[0]) <= cells[-1]
        ):
            span = self.score_span and f"scores run from {self._score_span(' to ')}, so "
            cut = number_text(cuts[0])
            yield f"{span or ''}at threshold {cut} every row gets the same prediction."


def _is_outcome(role: str, value: str) -> exp.Expr:
    return spelling.is_outcome(role, [value])


def _with_counts(counts: dict[str, int]) -> str:
    return listing((f"{value[:40]} ({n:,})" for value, n in counts.items()), _MOST_VALUES_LISTED)


def count_of_rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"
