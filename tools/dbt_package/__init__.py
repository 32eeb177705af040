"""Generates the dbt package's SQL from the compiler. `python -m tools.dbt_package` writes it."""

import json
from functools import partial

from sqlglot import exp

from fairsql import Spec, dialects
from fairsql.export.dbt import jinja
from fairsql.export.dbt.placeholders import Placeholders
from fairsql.metrics import METRICS
from fairsql.metrics.criteria import CRITERIA
from fairsql.plan import question_of
from fairsql.spec.parts import DEFAULT_MIN_RATIO, Rules
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import sql, text
from fairsql.sql.plain import plain_plan, verdicts
from fairsql.sql.plain.settings import Settings
from fairsql.sql.tally.source import Source, selected_rows
from fairsql.sql.tally.source_row import SourceRow
from tests.support import ROOT
from tools.dbt_package import parity

FOLDER = ROOT / "dbt_package" / "macros" / "generated"
_HEADER = "{# Generated from fairsql's compiler by python -m tools.dbt_package. Do not edit. #}\n"
# The arguments whose absence changes the statement's text.
_OPTIONAL = ("score", "reference", "min_ratio", "max_difference")
_LAST_SELECT = "\n)\nSELECT"


class _Statements:
    """One dialect's SQL, as Jinja that reads the checked arguments from `a`."""

    def __init__(self, dialect):
        self._dialect, self._placeholders = dialect, Placeholders()

    def _argument(self, name):
        return exp.Var(this=self._placeholders.of(f"a.{name}"))

    def _plan(self, *, has_score):
        # On ClickHouse, an alias such as `label` would hide the user's column of that name.
        given = (f"{self._argument(x)} AS audited_{x}" for x in ("group", "label", "output"))
        output = {"score": "audited_output", "threshold": 0}
        spec = Spec(
            query=f"SELECT {', '.join(given)} FROM {self._argument('model')}",
            by="audited_group",
            label="audited_label",
            **output if has_score else {"prediction": "audited_output"},
        )
        return plain_plan(question_of(spec), self._dialect, "disparities")

    def _rates(self, given):
        plan, argument = self._plan(has_score="score" in given), self._argument
        [key] = plan.keys.values()
        eligible = "x IN (names)" if "reference" in given else "x IS NOT NULL"
        settings = Settings(
            argument("threshold") if "score" in given else None,
            (argument("min_ratio"), argument("max_ratio")) if "min_ratio" in given else None,
            argument("max_difference") if "max_difference" in given else None,
            argument("min_group_size"),
            sql(eligible, x=key, names=argument("reference")),
            sql("metric IN (x)", x=argument("metrics")),
        )
        row = SourceRow(plan, Source(selected_rows(plan.question.rows, self._dialect)))
        rows = verdicts.judged(plan, row, settings)
        return self._text(pipeline.select(rows, self._dialect, verdicts.outputs(plan)))

    def _text(self, select):
        return self._placeholders.template(select, self._dialect, is_compact=True)

    def _either(self, names, given=()):
        """The statement's steps and its last SELECT, with an `if` for each of these arguments."""
        if not names:
            # Without a limit on the ratio there is always one on the difference.
            limits = () if "min_ratio" in given else ("max_difference",)
            steps, _, last = self._rates([*given, *limits]).rpartition(_LAST_SELECT)
            return f"{steps}\n)", f"SELECT{last}"
        first, *others = names
        having, lacking = self._either(others, [*given, first]), self._either(others, given)
        return tuple(map(partial(jinja.either, f"a.{first}"), having, lacking))

    def macros(self, name):
        plan = self._plan(has_score=False)
        steps, last = self._either(_OPTIONAL)

        def figure(column):
            return exp.Var(this=self._placeholders.of(f"fairsql.{name}_figure('{column}')"))

        column = exp.Var(this=self._placeholders.of("column"))
        bodies = {
            ("steps", "a"): steps,
            ("rates", "a"): last,
            ("offences", "a"): self._text(parity.offences(plan, self._argument, figure)),
            ("figure", "column"): parity.figure(plan, column, self._text),
        }
        macros = (jinja.macro(f"{name}_{part}", [x], body) for (part, x), body in bodies.items())
        return "\n\n".join(macros) + "\n"


def _catalog():
    rates = {name: "label" in m.needs for name, m in METRICS.items() if m.is_proportion}
    criteria = {name: c.metrics for name, c in CRITERIA.items() if rates.keys() >= {*c.metrics}}
    rules = Rules()
    defaults = {"min_ratio": DEFAULT_MIN_RATIO, "min_group_size": rules.min_group_size}
    defaults["confidence"] = f"{rules.confidence:.0%}"
    parts = {"needs_label": rates, "criteria": criteria, "defaults": defaults}
    lines = (
        f'    "{part}": {{\n'
        + "".join(f'      "{name}": {json.dumps(value)},\n' for name, value in own.items())
        + "    },\n"
        for part, own in parts.items()
    )
    return jinja.macro("catalog", [], f"  {{%- do return({{\n{''.join(lines)}  }}) -%}}")


def _for_target(names):
    """A macro that gives the target's macros, and how its SQL writes a string."""
    lines = []
    for dialect in dialects.ALL:
        adapters = [each for each in dialect.dbt_adapters if _dialect_of(each) is dialect]
        quote, backslash = (text(x).sql(dialect.sqlglot)[1:-1] for x in ("'", "\\"))
        own = {"opening": "N'" if dialect.national_literals else "'"}
        own |= {"quote": quote, "backslash": backslash}
        lines += [
            f"  {{%- {'elif' if lines else 'if'} target.type in {adapters} -%}}",
            f"    {{%- do return({json.dumps(own)[:-1]},",
            "      "
            + ", ".join(
                f'"{part}": fairsql.{names[dialect.name]}_{part}'
                for part in ("steps", "rates", "offences")
            )
            + "}) -%}",
        ]
    known = ", ".join(dict.fromkeys(a for each in dialects.ALL for a in each.dbt_adapters))
    refusal = f'"there is no SQL for the adapter " ~ target.type ~ ". There is for {known}."'
    lines += ["  {%- endif -%}", f"  {{%- do fairsql.refuse({refusal}) -%}}"]
    return jinja.macro("for_target", [], "\n".join(lines))


def _dialect_of(adapter):
    """If two dialects serve an adapter, it gets the one that has its name."""
    serving = [each for each in dialects.ALL if adapter in each.dbt_adapters]
    return next((each for each in serving if each.name == adapter), serving[0])


def files():
    """The text of each generated file. Dialects with the same SQL share one."""
    names, first_with, found = {}, {}, {}
    for dialect in dialects.ALL:
        macros = _Statements(dialect).macros("DIALECT")
        name = names[dialect.name] = first_with.setdefault(macros, dialect.name)
        found[f"{name}.sql"] = macros.replace("DIALECT_", f"{name}_")
    found["catalog.sql"] = f"{_catalog()}\n\n{_for_target(names)}\n"
    return {name: _HEADER + body for name, body in found.items()}
