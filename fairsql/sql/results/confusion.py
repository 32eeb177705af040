"""Which class each true class is taken for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

from fairsql.spec import Spec
from fairsql.sql.axes import Axis
from fairsql.sql.columns import CLASS
from fairsql.sql.core.expressions import case, col, joined, over, sql, total
from fairsql.sql.derive import Derivation, classes, hiding, outcomes
from fairsql.sql.results.table import Query, Table, class_order, group_order


class Confusion(Table):
    name = "confusion"
    description = "A row for each group, true class and predicted class."
    own = ("label", "prediction", "n", "share_of_label")
    meanings: ClassVar[Mapping[str, str]] = {"n": "The rows that have both."}

    def lacks(self, spec: Spec) -> str | None:
        if spec.task != "multiclass":
            return "needs task: multiclass. For two classes, groups has tp, fp, tn and fn"
        return None if spec.label else "needs a label"

    def is_asked_for(self, spec: Spec) -> bool:
        return spec.task == "multiclass"

    def slices(self, spec: Spec) -> list[Axis]:
        return [axis for axis in super().slices(spec) if axis.column is not CLASS]

    def query(self, derived: Derivation) -> Query:
        plan = derived.plan
        cells = classes.with_classes(plan, outcomes.classified(plan, derived.tally))
        is_predicted = sql("MAX(CASE WHEN prediction_key = class_key THEN class_number END)")
        is_of_class = sql("label = 1 AND prediction = 1 AND label_key = class_key")
        is_counted = joined("AND", [plan.if_valid, is_of_class])
        cells = cells.extend(
            "class_pairs",
            "For a cell of this true class, the number of its predicted one.",
            {"predicted_number": case([(is_counted, over(is_predicted, ["prediction_key"]))], 0)},
            where=sql("class_number > 0"),
        )
        group = [
            *(axis.key for axis in self.slices(plan.spec)),
            "attribute",
            "group_name",
            "group_key",
        ]
        keys = [*group, "class_name", "class_number", "n_classes"]
        keys += [hiding.MARK] * plan.is_marked
        rows = cells.aggregate(
            "pair_counts",
            "The pairs that occur.",
            [*keys, "predicted_number"],
            {"n": total("weight")},
        )
        found = {"n": total("n", sql("predicted_number = other_number"))}
        rows = rows.aggregate(
            "every_pair", "Those that don't, too.", [*keys, "other_number"], found
        )
        rows = replace(rows, where=sql("other_number <= n_classes"))
        rows = rows.joined_to(classes.numbers(plan, "other_number", 1))
        name = sql("MAX(CASE WHEN class_number = other_number THEN class_name END)")
        columns = {
            "other_name": over(name, ["other_number"]),
            "share_of_label": sql("n / x", x=over(total("n"), [*group, "class_number"])),
        }
        rows = rows.extend("pair_shares", "Each pair's share of its true class.", columns)
        order = group_order(plan, self.slices(plan.spec))
        order += [*class_order(plan, "class_name"), *class_order(plan, "other_name")]
        return Query(rows, order, {"label": col("class_name"), "prediction": col("other_name")})
