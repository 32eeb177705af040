"""Reads each cell's label and prediction as 1, 0, NULL for missing, or -1 for invalid.

Any class, and in a regression any number, is read as 1 here.
"""

from __future__ import annotations

from sqlglot import exp

from fairsql.spec import resolve
from fairsql.sql import model_axis
from fairsql.sql.core.expressions import (
    Columns,
    Operand,
    case,
    col,
    flag,
    joined,
    ladder,
    number,
    one_of,
    over,
    sql,
    text,
    texts,
)
from fairsql.sql.core.pipeline import Rows
from fairsql.sql.derive import classes, hiding
from fairsql.sql.plan import Plan
from fairsql.sql.tally import spelling
from fairsql.sql.tally.measures import FIRST_PREDICTION
from fairsql.sql.tally.roll_up import is_grouped_by

UNRECOGNISED = "the {} column holds values that are not known as positive or negative"
NEVER_POSITIVE = "no {} has a value named as positive"
NO_CLASS = "the {} column holds fractions, or values that are not in classes"
_UNUSABLE = "unusable number"
Flaws = list[tuple[exp.Expr, exp.Expr]]


def positives(plan: Plan) -> dict[str, tuple[str, ...] | None]:
    """The values named as positive, or as the classes, for each column that holds classes."""
    spec = plan.spec
    return {role: resolve.named_values(spec, role) for role in resolve.class_roles(spec)}


def readings(plan: Plan, tally: Rows) -> tuple[Rows, dict[str, Flaws]]:
    """The cells with each outcome read by itself, and the tests that show it to be in doubt."""
    spec, dialect, roles = plan.spec, plan.dialect, positives(plan)
    if plan.is_paired and plan.layout.paired_by == FIRST_PREDICTION:
        roles[FIRST_PREDICTION] = roles["prediction"]
    forms = {"text": dialect.folded, "number": dialect.parsed}
    spelt = {f"{role}_{form}": plan.native(forms[form], role) for form in forms for role in roles}
    for role in roles if plan.layout.is_stored else ():
        # A history is long, and where parsing takes a pattern it costs more than all the rest.
        template = "CASE x WHEN '1' THEN 1 WHEN '0' THEN 0 ELSE parsed END"
        spelt[f"{role}_number"] = sql(template, x=role, parsed=spelt[f"{role}_number"])
    rows = tally.also(spelt) if spelt else tally

    columns = {role: _reading(plan, role, values) for role, values in roles.items()}
    for role in resolve.continuous_roles(spec):
        columns[role] = case([(sql("x = 1", x=f"has_{role}"), 1)])
    for role in roles if spec.task == "multiclass" else ():
        columns |= classes.identities(plan, role)
    columns["eligible"] = eligible(plan)
    if plan.is_marked and not plan.checks:
        columns["eligible"] = case([(hiding.is_hidden(), 0)], columns["eligible"])
    columns["is_named"] = is_named(plan)
    if spec.unknown:
        columns["is_known"] = is_named(plan)
    # Each window is a column of its own: MariaDB misreads one inside nested AND and OR.
    seen: Columns = {}
    flaws = {role: _flaws(plan, role, columns, seen) for role in positives(plan)}
    dated = sql("has_time = 1") if (spec.since or spec.until) and not spec.period else None
    purpose = "Which groups may be the reference."
    if roles:
        ones = "1, 1.0, true and Yes are all 1" if spec.task == "binary" else "Any class is 1"
        purpose = f"{ones}. NULL is missing, and -1 is invalid."
    rows = rows.extend("readings", purpose, columns, where=dated)
    return rows.extend("column_facts", "What each whole column holds.", seen), flaws


def classified(plan: Plan, tally: Rows) -> Rows:
    """The cells with their weight and score bin. One flaw makes all of a cell invalid."""
    spec, (rows, flaws) = plan.spec, readings(plan, tally)
    faults = [sql("fault IS NOT NULL")] if "fault" in rows else []
    faults += [off_scale(plan)] if resolve.has_score(spec) and spec.score_range else []
    tests = [test for own in flaws.values() for test in own]
    tests += [(joined("OR", faults), text(_UNUSABLE))] if faults else []
    columns = dict.fromkeys(["weight", "n_rows"], plan.double("n_rows"))
    columns |= {} if plan.is_sound else {"flaw": case(tests)}
    for name in ("weight", "weight_squares") if spec.weight else ():
        columns[name] = sql("CASE WHEN fault = 'weight' THEN 0 ELSE x END", x=name)
    if resolve.has_score(spec):
        edges = plan.layout.cells.edges[1:-1] if plan.is_binned or plan.by_score else ()
        starts = [plan.layout.cells.first_at(edge) for edge in edges]
        bins = ladder(col("score_cell"), starts, [number(i) for i in range(len(edges) + 1)])
        columns["score_bin"] = case([(sql("score_cell IS NULL"), -1)], bins)
    if plan.may_be_unscaled:
        columns["unscaled"] = _is_unscaled(plan)
    purpose = "Each cell's weight and bin, and what makes it invalid, if anything."
    rows = rows.extend("outcomes", purpose, columns, merging="merge" if plan.is_sound else "apart")
    if plan.is_sound or not flaws:
        return rows
    of_column = sql("NULLIF(flaw, x)" if faults else "flaw", x=text(_UNUSABLE))
    problem = {"problem": over(sql("MIN(x)", x=of_column), model_axis.keys(spec))}
    return rows.extend("problems", "A flaw in an outcome puts every group in doubt.", problem)


def _in_any_row(plan: Plan, condition: exp.Expr) -> exp.Expr:
    """Of the same model, since each has columns of its own."""
    return over(sql("MAX(x)", x=flag(condition)), model_axis.keys(plan.spec))


def _is_unscaled(plan: Plan) -> exp.Expr:
    if not plan.known_unscaled:
        return _in_any_row(plan, off_scale(plan))
    return flag(model_axis.is_among(plan.unscaled_models)) if plan.spec.models else number(1)


def _missing_words(plan: Plan) -> list[exp.Expr]:
    # Oracle reads '' as NULL, and NOT IN a list that holds NULL is never true.
    return texts(filter(None, resolve.missing_words(plan.spec)))


def is_given(plan: Plan, folded: Operand) -> exp.Expr:
    """Whether a label's or a prediction's text, trimmed and in lower case, is a value."""
    return sql("NULLIF(x, '') NOT IN (words)", x=folded, words=_missing_words(plan))


def _reading(plan: Plan, role: str, positive: tuple[str, ...] | None) -> exp.Expr:
    words, given = _missing_words(plan), is_given(plan, f"{role}_text")
    branches: list[tuple[exp.Expr, Operand]] = [(spelling.is_outcome(role, positive or ["1"]), 1)]
    if plan.spec.task == "multiclass":
        branches = [(classes.is_named(plan, role), 1)] if positive else []
    if plan.spec.missing:
        # First, since a text or a code for missing may also spell yes or no.
        codes = [number(code) for code in resolve.missing_numbers(plan.spec)]
        is_code = one_of(f"{role}_number", codes) if codes else None
        branches.insert(0, (joined("OR", [one_of(f"{role}_text", words), is_code]), exp.Null()))
    is_fraction = sql("a AND x <> FLOOR(x)", a=given, x=f"{role}_number")
    if plan.spec.task == "multiclass":
        return case([*branches, *([(given, -1)] if positive else [(is_fraction, -1), (given, 1)])])
    if not positive:
        return case([*branches, (spelling.is_outcome(role, ["no"]), 0), (given, -1)])
    if not spelling.allows_fractions(positive):
        branches.append((is_fraction, -1))
    return case([*branches, (given, 0)])


def _flaws(plan: Plan, role: str, beside_readings: Columns, after_readings: Columns) -> Flaws:
    """Adds the facts about whole columns that the tests rest on."""
    positive, invalid = positives(plan)[role], sql("x = -1", x=role)
    unrecognised = text(UNRECOGNISED.format(role))
    if plan.is_sound:
        return []
    if plan.spec.task == "multiclass":
        return [(invalid, text(NO_CLASS.format(role)))]

    def any_row(name: str, condition: exp.Expr, facts: Columns = after_readings) -> str:
        facts[f"any_{role}_{name}"] = _in_any_row(plan, condition)
        return f"any_{role}_{name}"

    if not positive:
        # 0 and -1 each mean no, but beside each other they are two classes.
        figure = f"{role}_number"
        if {0, -1} & set(resolve.missing_numbers(plan.spec)):
            return [(invalid, unrecognised)]
        zero = any_row("zero", sql("x = 0", x=figure), beside_readings)
        return [(sql("a OR (x = -1 AND zero = 1)", a=invalid, x=figure, zero=zero), unrecognised)]

    # A column with no positives is believed only if it is spelt as `positive` is.
    foreign = negative = sql("x = 0", x=role)
    if any(map(spelling.is_binary, positive)):
        binary = flag(spelling.is_outcome(role, ["yes", "no"]))
        foreign = sql("a AND b = 0", a=negative, b=binary)
    none = any_row("positive_or_invalid", sql("x <> 0", x=role))
    signs = [negative, sql("none_ = 0 AND other = 1", none_=none, other=any_row("other", foreign))]
    if role == "prediction" and plan.spec.label:
        # Or if the labels have the class, and the model only never predicts it.
        alike = sql("label_text = prediction_text OR label_number = prediction_number")
        in_labels = any_row("class_in_labels", spelling.is_outcome("label", positive))
        as_label = any_row("as_label", sql("a AND b", a=negative, b=alike))
        signs.append(sql("a = 0 OR b = 0", a=in_labels, b=as_label))
    return [(invalid, unrecognised), (joined("AND", signs), text(NEVER_POSITIVE.format(role)))]


def off_scale(plan: Plan) -> exp.Expr:
    if plan.layout.is_stored:
        first, last = plan.layout.cells.on_scale
        return sql("score_cell < first_ OR score_cell > last_", first_=first, last_=last)
    low, high = (number(end, as_double=True) for end in resolve.score_range(plan.spec))
    return sql("score_min < low OR score_min > high", low=low, high=high)


def eligible(plan: Plan) -> exp.Expr:
    """A group may be the reference if all its parts are known, and match the named values."""
    named = resolve.named_references(plan.spec)
    unfit = {name: _is_unknown(plan, name) for name in resolve.attribute_names(plan.spec)}
    for name, group in named.items():
        unfit[name] = sql("a OR NOT b", a=unfit[name], b=is_named_group(plan, name, group))
    return _unless(plan, unfit)


def is_named(plan: Plan) -> exp.Expr:
    """1 unless some part of the group is missing or `unknown`."""
    return _unless(plan, {n: _is_unknown(plan, n) for n in resolve.attribute_names(plan.spec)})


def _is_unknown(plan: Plan, attribute: str) -> exp.Expr:
    named = (is_named_group(plan, attribute, value) for value in plan.spec.unknown or ())
    return joined("OR", [sql("x IS NULL", x=plan.keys[attribute]), *named])


def _unless(plan: Plan, tests: Columns) -> exp.Expr:
    """1, or 0 if any attribute of the row's grouping meets its test."""
    return case(((sql("a AND b", a=x, b=is_grouped_by(plan, n)), 0) for n, x in tests.items()), 1)


def is_named_group(plan: Plan, attribute: str, group: str) -> exp.Expr:
    key = col(plan.keys[attribute])
    if group in (resolve.attribute(plan.spec, attribute).map or {}):
        return one_of(key, [text(group)])
    return spelling.is_group(key, [group], folded=plan.spec.normalize_groups)
