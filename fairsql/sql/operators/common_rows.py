"""A change between two models is over the rows for which both have an output."""

from __future__ import annotations

from sqlglot import exp

from fairsql.plan.question import MODEL_KEY
from fairsql.sql import model_axis
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import Columns, case, number, sql
from fairsql.sql.core.relation import Relation
from fairsql.sql.plan import LATER_MODEL, Plan
from fairsql.sql.tally.layout import FIRST_PREDICTION, LACKING_MODELS


def keep_common_rows(plan: Plan, cells: Relation) -> Relation:
    """Where either model of a pair lacks an output, makes it missing in both.

    With several later models, the first one's cells are repeated for each of them.
    """
    if not (plan.is_paired and plan.layout.marks_lacking_models):
        return cells
    question, pairs, on = plan.question, None, None
    is_common = sql("x = 0", x=LACKING_MODELS)
    if LATER_MODEL in plan.slices:
        _, *later = question.models.named
        listed = [{LATER_MODEL: name, "later_bit": 2**i} for i, name in enumerate(later, start=1)]
        pairs = pipeline.constants("later_models", listed)
        on = sql("a OR b = c", a=model_axis.is_first(question), b=MODEL_KEY, c=LATER_MODEL)
        is_common = sql("x % 2 = 0 AND x % (2 * later_bit) < later_bit", x=LACKING_MODELS)
    missing: Columns = {}
    if "prediction" in question.inputs:
        missing["prediction"] = exp.Null()
    if plan.layout.paired_by:
        missing[FIRST_PREDICTION] = exp.Null()
    if question.has_score:
        missing |= {"score_cell": exp.Null(), "score_bin": number(-1)}
    columns = {name: case([(is_common, name)], value) for name, value in missing.items()}
    purpose = "An output that the other model of a pair lacks is left out of both."
    return cells.extend("common_rows", purpose, columns, join=pairs, where=on)
