"""Under multiclass, each class is a slice in which it is positive and every other negative.

In the slice (all), a right prediction is a tp, one below the label a fn, and one above it a fp.
Without an order, any wrong one is a fn. Accuracy and the two rates then follow as proportions.
"""

from __future__ import annotations

from sqlglot import exp

from fairsql import limits
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import (
    Columns,
    case,
    col,
    fill,
    flag,
    joined,
    number,
    one_of,
    over,
    sql,
    text,
    texts,
)
from fairsql.sql.core.relation import Constants, Relation
from fairsql.sql.plan import Plan
from fairsql.sql.tally.spelling import is_class
from fairsql.sql.tasks.reader import Branches, OutcomeReader
from fairsql.values import TOTAL

TOO_MANY = f"the label and the prediction hold more than {limits.MAX_CLASSES} classes"
NO_CLASS = "the {} column holds fractions, or values that are not in classes"


class ClassOutcomes(OutcomeReader):
    purpose = "Any class is 1. NULL is missing, and -1 is invalid."

    def reading(self, role: str, named: tuple[str, ...] | None) -> exp.Expr:
        branches, is_given = self._if_missing(role), self._is_given(role)
        if not named:
            return case([*branches, (self._is_fraction(role), -1), (is_given, 1)])
        is_listed = joined("OR", (is_class(role, name) for name in named))
        return case([*branches, (is_listed, 1), (is_given, -1)])

    def identities(self, role: str) -> Columns:
        return _identities(self.plan, role)

    def flaws(self, role: str, beside_readings: Columns, after_readings: Columns) -> Branches:
        return [(sql("x = -1", x=role), text(NO_CLASS.format(role)))]

    def with_classes(self, cells: Relation) -> Relation:
        columns = _against_the_rest(self.plan)
        if self.plan.is_paired:
            first = {name: col(f"first_{name}") for name in ("prediction", "prediction_key")}
            columns |= {f"first_{role}": fill(value, first) for role, value in columns.items()}
        purpose = "A class is positive in its own slice. In (all), 1 and 1 is a right prediction."
        rows = for_each_class(self.plan, cells)
        return rows.extend("decisions", purpose, columns, merging="merge")


def _listed(plan: Plan) -> list[str]:
    return list(plan.question.task.classes or (plan.validated and plan.validated.classes) or ())


def _identities(plan: Plan, role: str) -> Columns:
    """`<role>_key` is the same for all the spellings of a class, and `<role>_name` is one."""
    if names := _listed(plan):
        key_as_text = (plan.validated and plan.validated.classes) or {}
        tests = (
            is_class(role, name)
            if plan.question.task.classes
            else one_of(role, texts(key_as_text[name]))
            for name in names
        )
        return {f"{role}_key": case((test, i) for i, test in enumerate(tests, start=1))}
    figure, dialect = f"{role}_number", plan.dialect
    name = sql(
        "CASE WHEN word LIKE '%.%' AND word NOT LIKE '0_%.%' AND x = FLOOR(x) AND ABS(x) < 1e15"
        " THEN digits WHEN word = all_ THEN quoted ELSE TRIM(raw) END",
        x=figure,
        digits=plan.native(dialect.text, plan.native(dialect.integer, figure)),
        word=f"{role}_text",
        raw=role,
        all_=text(TOTAL),
        quoted=text(f'"{TOTAL}"'),
    )
    return {f"{role}_name": name, f"{role}_key": plan.native(dialect.folded, name)}


def numbers(plan: Plan, column: str, first: int) -> Relation:
    """A table of the integers from `first` up to the largest possible number of classes."""
    last = len(_listed(plan)) or limits.MAX_CLASSES
    return pipeline.constants(f"{column}s", [{column: i} for i in range(first, last + 1)])


def for_each_class(plan: Plan, cells: Relation) -> Relation:
    """Each cell once for each class, and for (all), whose `class_number` is 0."""
    if not (names := _listed(plan)):
        return _with_found_classes(plan, cells)
    listed: Constants = [
        {"class_name": name, "class_number": i} for i, name in enumerate([TOTAL, *names])
    ]
    columns = {"class_key": col("class_number"), "n_classes": number(len(names))}
    join = pipeline.constants("classes", listed)
    return cells.extend(
        "class_cells", "Each cell for each class.", columns, join=join, merging="merge"
    )


def _with_found_classes(plan: Plan, cells: Relation) -> Relation:
    """Finds the classes with windows, as a separate list could scan the source a second time."""
    roles = plan.question.class_roles

    def of_role(part: str) -> exp.Expr:
        tests = (sql("of_role = name AND x = 1", name=text(role), x=role) for role in roles)
        return case(zip(tests, (f"{role}_{part}" for role in roles), strict=True))

    rows = cells.extend(
        "mentions",
        "Each class that a cell mentions. Naming them in classes spares these steps.",
        {"mention": of_role("name"), "mention_key": of_role("key")},
        join=pipeline.constants("roles", [{"of_role": role} for role in roles]),
    )
    place = over(sql("DENSE_RANK()"), order=[flag(sql("mention_key IS NULL")), "mention_key"])
    columns = {
        "mention_number": place,
        "n_classes": sql("MAX(CASE WHEN mention_key IS NOT NULL THEN mention_number END) OVER ()"),
    }
    steps = [("numbered_mentions", "A number for each."), ("class_count", "How many there are.")]
    first = sql("MIN(CASE WHEN mention_number = class_number THEN mention END)")
    name = sql("COALESCE(x, all_)", x=over(first, ["class_number"]), all_=text(TOTAL))
    rows = rows.layered(steps, columns).extend(
        "class_cells",
        "Each cell for each of those numbers, with the name that goes with it.",
        {"class_name": name},
        join=numbers(plan, "class_number", 0),
        where=sql("class_number <= COALESCE(n_classes, 0)"),
    )
    columns = {"class_key": plan.native(plan.dialect.folded, "class_name")}
    too_many = case([(sql("n_classes > x", x=limits.MAX_CLASSES), text(TOO_MANY))])
    columns["cell_problem"] = sql("COALESCE(cell_problem, x)", x=too_many)
    once = sql("of_role = x", x=text(roles[0]))
    return rows.extend(
        "named_classes", "Each cell once again.", columns, where=once, merging="merge"
    )


def _against_the_rest(plan: Plan) -> Columns:
    if not plan.question.outcomes.label:
        together = {"prediction": number(1)}
    elif plan.question.task.classes:
        together = {
            "label": case([(sql("prediction_key > label_key"), 0)], 1),
            "prediction": case([(sql("prediction_key < label_key"), 0)], 1),
        }
    else:
        is_wrong = sql("label = 1 AND prediction_key <> label_key")
        together = {"label": number(1), "prediction": case([(is_wrong, 0)], 1)}
    template = (
        "CASE WHEN x IS NULL OR x < 0 THEN x WHEN class_number = 0 THEN together"
        " WHEN key_ = class_key THEN 1 ELSE 0 END"
    )
    return {
        role: sql(template, x=role, together=value, key_=f"{role}_key")
        for role, value in together.items()
    }
