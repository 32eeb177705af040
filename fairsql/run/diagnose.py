"""Puts into words what the SQL found wrong with the data."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from sqlglot import exp

from fairsql import limits
from fairsql.errors import as_flag, listing, suggest
from fairsql.plan.question import roles
from fairsql.plan.tasks import Multiclass, Regression
from fairsql.run import listed_faults, remedies
from fairsql.run.local_database import Record
from fairsql.run.remedies import as_task
from fairsql.run.tally import Tally
from fairsql.sources import notations
from fairsql.sql.core.expressions import case, col, flag, sql
from fairsql.sql.group_tests import is_named_group
from fairsql.sql.operators import classify
from fairsql.sql.tally import spelling, top
from fairsql.sql.tally.measures import EXTREMES
from fairsql.sql.tally.roll_up import merges, tally_kinds
from fairsql.sql.tally.spelling import allows_fractions
from fairsql.sql.tally.statistics.amounts import fault_name
from fairsql.sql.tasks import binary, multiclass
from fairsql.values import as_number, loose_name, number_text

_MOST_VALUES_LISTED, _MOST_STRAYS = 10, 3
# Numbers such as -9, 99 and -999, which surveys use as codes for a missing answer.
MISSING_CODE = re.compile(r"(-9|-?99)9*(\.0+)?")


class Diagnosis:
    """What the outcome columns of one model hold, as the compiled SQL reads them."""

    def __init__(self, tally: Tally, every_model: Tally) -> None:
        """`tally` is of one model, and `every_model` of all. Without `models` they are equal."""
        question = tally.question
        self._tally, self.plan, self.question = tally, tally.plan, question
        self._every_model, self.whole = every_model, every_model.question
        self.score = question.score
        # For the label and the prediction: the values that are named as positive, or as classes.
        self.positives = {role: question.named_values(role) for role in question.class_roles}
        self._rows = self._total_cells()

    def _total_cells(self) -> list[Record]:
        """The cells of all groups and slices together, with what the messages need of each."""
        plan, question, task = self.plan, self.question, self.question.task
        written = {f"{role}_written": col(role) for role in self.positives}
        totals = self._tally.cells.extend(
            "totals",
            "The cells of all groups together, with their outcomes as they were written.",
            written,
            where=sql("attribute = '(all)'"),
        )
        rows, flaws = classify.readings(plan, totals)
        facts = {f"{role}_problem": case(tests) for role, tests in flaws.items()}
        is_value = spelling.is_class if task.classes else _is_outcome
        for role, values in self.positives.items():
            for i, value in enumerate(values or ()):
                facts[f"{role}_is_{i}"] = flag(is_value(role, value))
            if task.finds_classes:
                facts |= {name: col(name) for name in (f"{role}_key", f"{role}_name")}
        if question.has_score and (plan.layout.is_stored or EXTREMES[0] in plan.layout.held):
            facts["off_scale"] = flag(classify.off_scale(plan))
        rows = rows.extend("facts", "What the messages need.", facts)
        keys = [*roles(question.outcome_columns), *written, *facts]
        keys += [key for key in tally_kinds(plan) if key in ("fault", "score_cell")]
        merged = {name: value for name, value in merges(plan).items() if type(value) is not exp.Sum}
        return self._tally.query(rows.aggregate("pooled", "Without slices.", keys, merged))

    @property
    def n_rows(self) -> int:
        return self.count(self._rows)

    @property
    def unscaled(self) -> bool:
        """Whether some scores lie outside 0 to 1, and the spec gives no other scale."""
        return not self.question.scale.given_range and self.any("off_scale")

    @property
    def has_missing_labels(self) -> bool:
        return bool(self.question.outcomes.label and self.where("label", None))

    @cached_property
    def classes(self) -> dict[str, list[str]] | None:
        return classes_found([self])

    @staticmethod
    def count(rows: Iterable[Record]) -> int:
        return sum(row["n_rows"] for row in rows)

    def any(self, column: str) -> bool:
        return any(row.get(column) for row in self._rows)

    def where(self, column: str, value: object) -> list[Record]:
        return [row for row in self._rows if row[column] == value]

    def distinct(self, column: str) -> list[Any]:
        return sorted({row.get(column) for row in self._rows} - {None})

    def problems(self, description: str, origin: remedies.Origin) -> Iterator[str]:
        """The errors in the data. Any of them stops an audit."""
        question, selection, timeline = self.question, self.question.rows, self.question.timeline
        if not self.n_rows:
            filters = {"where": selection.where, "query": selection.query}
            given = {**filters, "since": timeline.since, "until": timeline.until}
            cuts = [field for field, value in given.items() if value]
            advice = f"Check {' and '.join(cuts)}." if cuts else "Check that it has been loaded."
            yield f"there are no rows to audit in {description}. {advice}"
            return
        if self.plan.has_every_label and self.has_missing_labels:
            yield f"{description} changed while it was being read. Wait for the load to end."
        for role in self.positives:
            for problem in self.distinct(f"{role}_problem"):
                yield self._outcome_problem(role, problem, origin)
        if len(self.classes or ()) > limits.MAX_CLASSES:
            yield (
                f"{multiclass.TOO_MANY}: {len(self.classes or ()):,}. Merge some in a query. "
                + as_task(question, Regression, "If they are numbers on a scale")
            )
        unasked = {fault_name(name) for name in question.amounts.keys() - question.asked_amounts}
        for field in self.distinct("fault"):
            if field not in unasked:
                yield self._fault(field, self.where("fault", field), origin)
        if self.score and question.scale.given_range and self.any("off_scale"):
            low, high = map(number_text, question.scale.range)
            count = count_of_rows(self.count(self.where("off_scale", 1)))
            span = f": it runs from {self.span_text(' to ')}" if self.score_span else ""
            yield (
                f'score column "{self.score}" has {count} outside score_range, {low} to {high}'
                f"{span}. Correct --score-range, or use --where."
            )
        for name, group in question.reference.named.items():
            found = flag(is_named_group(self.plan, name, group))
            if not self._tally.summary({"found": sql("MAX(x)", x=found)})[0]["found"]:
                known = self._tally.values(name)
                yield f'reference: no row has "{group}" as its {name}. {suggest(group, known)}'

    @property
    def score_span(self) -> tuple[float, float] | None:
        """The lowest and the highest score, if the tally kept them."""
        lowest, highest = self.distinct("score_min"), self.distinct("score_max")
        return (lowest[0], highest[-1]) if lowest else None

    @property
    def scale_text(self) -> str:
        """A `score_range` that holds every model's scores."""
        if not self.score_span:
            return "LOWEST,HIGHEST"
        ends = {"low": sql("MIN(score_min)"), "high": sql("MAX(score_max)")}
        return ",".join(map(number_text, self._every_model.summary(ends)[0].values()))

    def span_text(self, between: str) -> str:
        return between.join(map(number_text, self.score_span or ()))

    @staticmethod
    def counts(role: str, rows: Iterable[Record]) -> dict[str, int]:
        """The number of rows for each value as the source spells it, the commonest first."""
        counts: Counter[str] = Counter()
        for row in rows:
            counts[row[f"{role}_written"]] += row["n_rows"]
        return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))

    def _outcome_problem(self, role: str, problem: str, origin: remedies.Origin) -> str:
        column, positive = self.question.outcome_columns[role], self.positives[role]
        counts = self.counts(role, (row for row in self._rows if row[role] is not None))
        values = list(counts)
        subject = f'{role} column "{column}"'
        # A file's reader takes the 1,080 in a column of classes for 1.080.
        has_total = remedies.total_column(self.question, origin) is not None
        may_be_counts = not positive and _may_be_counts(counts, has_thousands=has_total)
        has_fractions = any((as_number(value) or 0) % 1 for value in values)
        if has_fractions and not (allows_fractions(positive) or may_be_counts):
            return self._on_fractions(role, subject)
        if self.question.task.classes:
            strays = self.counts(role, self.where(role, -1))
            return (
                f"{subject} holds values that are not in classes: {with_counts(strays)}.\n"
                f"Add them there. {self._as_missing(list(strays)[:_MOST_VALUES_LISTED])}"
            )
        noun = "value" if len(values) == 1 else "values"
        holds = f"{subject} holds {len(values):,} {noun}: {with_counts(counts)}."
        field = "positive" if role == "label" else "predicted_positive"
        example = next((value for value in values if as_number(value) == 1), values[:2][-1])
        if problem == binary.NEVER_POSITIVE.format(role) and positive:
            named = " or ".join(f'"{value}"' for value in positive)
            hint = suggest(positive[0], values)
            holds += f" None is {named}. {hint}" if hint.startswith("Did") else f" None is {named}."
        elif not positive and (advice := self._on_strays(values)):
            return f"{holds}\n{advice}"
        named = f"which are positive with {field}, for example {as_flag(field, example)}"
        if may_be_counts:
            return f"{holds}\n{self._on_counts(role, field, origin)}"
        if positive or len(values) < 3:
            return f"{holds}\nSay {named}"
        if len(values) > _MOST_VALUES_LISTED and None not in map(as_number, values):
            advice = as_task(self.question, Regression, "If the model predicts that number")
            return f"{holds}\n{advice} If they are classes, the task is multiclass."
        advice = as_task(self.question, Multiclass, "If the model predicts each of them")
        return f"{holds}\n{advice} Or say {named}"

    def _on_counts(self, role: str, field: str, origin: remedies.Origin) -> str:
        """No value is offered as positive, since that would compare one row with all the others."""
        question = self.question
        codes = f"If they are codes for classes, name the positive ones with {field}."
        if question.outcomes.label or self.whole.models.named:
            return (
                "If they are counts of people, write a query that gives a row for each group, "
                "label and prediction, and name its count with --weight. "
                + as_task(question, Regression, "If the model predicts that number")
                + f" {codes}"
            )
        return f"{remedies.as_counts(question, origin, question.outcome_columns[role])}\n{codes}"

    def _on_fractions(self, role: str, subject: str) -> str:
        column = self.question.outcome_columns[role]
        regression = as_task(self.whole, Regression, "If the model predicts an amount")
        if self.question.task.class_axis:
            remedy = "If they are classes, list them in classes"
            return f"{subject} holds fractions. {remedy}. {regression}"
        remedy = remedies.as_score(column, in_models=bool(self.whole.models.named))
        if role == "label":
            remedy = f"give it as --score {column}; a label is a class, such as 0 or 1"
        scores = f"If they are scores or probabilities, {remedy}."
        return f"{subject} holds fractions. {scores}\n{regression}"

    def _on_strays(self, values: list[str]) -> str | None:
        """Advice to treat stray values in a yes-or-no column as missing, or None.

        A few words, or codes such as -99, more likely mean "missing" than a third class.
        """
        strays = [value for value in values if not spelling.is_binary(value)]
        is_flag = any(as_number(v) is not None or len(values) - len(strays) > 1 for v in values)
        if not (0 < len(strays) < len(values) and is_flag) or len(strays) > _MOST_STRAYS:
            return None
        if any(
            as_number(value) is not None and not MISSING_CODE.fullmatch(value) for value in strays
        ):
            return None
        return self._as_missing(strays)

    def _as_missing(self, strays: list[str]) -> str:
        advice = "If that means missing, give"
        names = [name for name in (*self.question.outcome_columns.values(), self.score) if name]
        if {*map(loose_name, strays)} & {*map(loose_name, names)}:
            # A repeated header row also puts the other columns' names among the values, and a name
            # such as "y" would be read as yes.
            strays += names
            advice = "A header seems to be repeated. Delete those lines, or give"
        missing = dict.fromkeys([*self.question.outcomes.missing, *strays])
        return f"{advice} {as_flag('missing', *missing)}"

    def _fault(self, field: str, rows: list[Record], origin: remedies.Origin) -> str:
        """The error for rows in which this field should be a number, and is not."""
        if field == top.CHANGED:
            return (
                "top reads the source twice, and found other rows the second time. Audit rows that "
                "stay as they are: save a sampling query's result, or wait for the load to end."
            )
        count = count_of_rows(self.count(rows))
        examples = {row["fault_value"] for row in rows} - {None}
        example = f', such as "{min(examples)[:40]}"' if examples else ""
        strays = sorted(examples)[:_MOST_VALUES_LISTED]
        if field == "weight":
            weight = str(self.question.sampling.weight)
            advice = self._as_number(weight, [x for x in strays if as_number(x) is None], origin)
            return (
                f'weight column "{weight}" is negative, missing or not a number in '
                f"{count}{example}. {advice or 'Correct them, or leave them out with --where.'}"
            )
        question, as_missing = self.question, self._as_missing
        if problem := listed_faults.problem(question, field, count, strays, origin, as_missing):
            return problem
        kind, _, name = field.partition(".")
        are_numbers = None not in map(as_number, examples)
        if kind == "amounts" and self.question.amounts[name].log and are_numbers:
            remedy = remedies.without_zeros(self.question, name, origin)
            return (
                f"{field}: log needs values above 0, and finds others in {count}{example}. {remedy}"
            )
        if kind == "attributes":
            listed = {group.field: group.column for group in question.membership.listed}
            column = listed.get(field) or question.attributes.derived[name].column
        elif name:
            column = self.question.amount_columns[name]
        else:
            numbers = self.whole.continuous_columns | self.whole.models.columns("score")
            column, [kind] = numbers[field], roles([field])
            field = kind
        advice = remedies.as_share(name, str(column), strays) if kind == "amounts" else None
        advice = advice or self._as_number(str(column), strays, origin)
        # A spreadsheet error such as #DIV/0! contains a digit, but is not a number.
        if not advice and all(re.match(r"[^#]*\d", stray) for stray in strays):
            advice = "Correct those values, or convert them to numbers in a query."
        advice = advice or self._as_missing(strays)
        return f'{field}: column "{column}" is not a number in {count}{example}. {advice}'

    def _as_number(self, column: str, strays: list[str], origin: remedies.Origin) -> str | None:
        """How to read values such as $1,200, or None if they are no numbers in any notation."""
        if not strays or (found := notations.of_examples(strays)).has_other_text:
            return None
        return remedies.as_number(self.whole, origin, column, found)


def classes_found(each: Sequence[Diagnosis]) -> dict[str, list[str]] | None:
    """Each class found in the data, with its spellings. None if the task does not find classes."""
    if not each[0].question.task.finds_classes:
        return None
    names, spellings = defaultdict(set), defaultdict(set)
    for found, role in ((own, role) for own in each for role in own.positives):
        for row in found.where(role, 1):
            names[row[f"{role}_key"]].add(row[f"{role}_name"])
            spellings[row[f"{role}_key"]].add(row[f"{role}_written"])
    return {min(names[key]): sorted(spellings[key]) for key in sorted(names)}


def _may_be_counts(counts: dict[str, int], *, has_thousands: bool) -> bool:
    """Whether the values are whole numbers that seldom repeat, as in a table of counts."""
    pattern = r"\d+|[1-9]\d{0,2}([.,]\d{3})+" if has_thousands else r"\d+"
    if not all(re.fullmatch(pattern, value.strip()) for value in counts):
        return False
    return not counts.keys() <= {"0", "1", "2"} and 2 * len(counts) >= sum(counts.values())


def _is_outcome(role: str, value: str) -> exp.Expr:
    return spelling.is_outcome(role, [value])


def with_counts(counts: dict[str, int]) -> str:
    return listing((f"{value[:40]} ({n:,})" for value, n in counts.items()), _MOST_VALUES_LISTED)


def count_of_rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"
