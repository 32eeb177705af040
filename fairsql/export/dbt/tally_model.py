"""The tally model, which is the only one that reads the predictions.

With periods, it is built from its own previous table and a scan of the recent periods. It is not a
dbt incremental model, because a full refresh would discard the history, and some adapters have no
incremental models.
"""

from __future__ import annotations

from sqlglot import exp

from fairsql.export.dbt import jinja
from fairsql.export.dbt.audit import DbtAudit, tagged
from fairsql.export.dbt.history_macros import HistoryMacros
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import Columns, case, col, sql, text
from fairsql.sql.core.relation import Relation
from fairsql.sql.core.sharing import Sharing
from fairsql.sql.history import added, contents, formats, rule
from fairsql.sql.plan import Plan
from fairsql.sql.tally import periods
from fairsql.sql.tally.roll_up import tally, tally_kinds, tally_outputs, tally_select
from fairsql.sql.tally.source import Source, selected_rows
from fairsql.sql.tally.statistics import stand_ins
from fairsql.sql.tally.statistics.repeats import IS_REPEAT

# The `side` of stored periods that the run does not scan.
_EARLIER = "earlier"


class TallyModel:
    def __init__(self, audit: DbtAudit) -> None:
        self._audit, self._holders = audit, audit.placeholders
        self.history = HistoryMacros(audit)
        self._start = periods.DateToFill(
            day=self._holders.of("start_date"),
            day_before=self._holders.of("start_date - modules.datetime.timedelta(1)"),
            number=self._holders.of("(start_date - modules.datetime.date(1970, 1, 1)).days"),
        )

    def text(self) -> str:
        audit, called = self._audit, self._audit.macro
        body = audit.targets.merged({name: self._body(p) for name, p in audit.plans.items()})
        hooks = [f'pre_hook="{{{{ {called("before_tally")}() }}}}"']
        if audit.question.period:
            hooks.append(f'post_hook="{{{{ {called("after_tally")}() }}}}"')
            body = (
                f"{{% set history = {called('history')}() -%}}\n"
                f"{{% set start_date = {called('start_date')}(history) -%}}\n{body}"
            )
        return audit.file(tagged("materialized='table'", *hooks), body)

    def _body(self, plan: Plan) -> str:
        if not plan.question.period:
            return self._audit.template(plan, tally_select(plan, self._scanned(plan, None)))

        def from_any_start(version: int | None) -> str:
            def written(own: Plan, start: periods.Resume) -> str:
                return self._audit.template(own, self._merged(own, start, version))

            from_start = written(plan, self._start)
            since, until = plan.question.timeline.since, plan.question.timeline.until
            if since:
                # A restatement starts at the oldest stored period, which `since` may have passed.
                unbounded = written(plan.under(plan.question.between(None, until)), self._start)
                from_start = jinja.either("history.restates", unbounded, from_start)
            return jinja.either("start_date", from_start, written(plan, None))

        none, old, present = map(from_any_start, (None, 1, formats.FORMAT_VERSION))
        if added := list(stand_ins(plan)):
            present = jinja.either(f"' {added[0]} ' in history.names", present, from_any_start(2))
        return jinja.either("history.table", jinja.either("history.is_old", old, present), none)

    def _scanned(self, plan: Plan, start: periods.Resume) -> Relation:
        selection = plan.question.rows
        model = selection.table and self._holders.of_table(selection.table)
        # A subquery, since under --empty dbt gives a ref() an alias of its own.
        relation = (
            pipeline.named(exp.select("*").from_(exp.table_(model)))
            if model
            else selected_rows(selection, plan.dialect)
        )
        return tally(plan, Source(relation), start)

    def _stored(self, plan: Plan, start: periods.Resume, version: int) -> tuple[Relation, Columns]:
        table = exp.table_(self._holders.of("history.copy_of_table"), alias="stored_tally")
        side = text(rule.STORED)
        if start:
            first = plan.native(plan.dialect.midnight.format(day=self._start.day))
            side = case([(sql("period < x", x=first), text(_EARLIER))], side)
        columns = formats.columns_of(plan, version) | {"side": side}
        if_absent = dict.fromkeys([*added.MEANINGS, *(columns.keys() & {IS_REPEAT})], "NULL")
        if_absent |= {name: str(x) for name, x in formats.awaiting_scan(plan.question).items()}
        for name, value in if_absent.items():
            if_there = f"'{name}' if ' {name} ' in history.names else '{value}'"
            columns[name] = formats.as_column(plan, name, exp.Var(this=self._holders.of(if_there)))
        return formats.raw_tally(plan, table), columns

    def _merged(self, plan: Plan, start: periods.Resume, version: int | None) -> exp.Select:
        """The whole tally, from a scan and from a stored one of that format, if there is one."""
        scanned = self._scanned(plan, start)
        own = {"side": text(rule.SCANNED)} | {n: plan.integer(exp.Null()) for n in added.MEANINGS}
        parts = [(scanned, tally_outputs(plan, scanned) | own)]
        parts += [self._stored(plan, start, version)] if version else []
        both = pipeline.union("both_sides", "What was just counted, and what is stored.", parts)
        facts = contents.columns(plan) | added.before(f"side <> '{rule.SCANNED}'")
        both = both.extend("contents", "The rows that have each value, and the last run.", facts)
        cells = rule.with_new_rows(plan, both)
        rows = rule.judged(plan, cells, self._may_erase(plan), reaches_present=True)

        is_earlier, marks = sql("side = x", x=text(_EARLIER)), rule.marks(plan)
        # A period that is too old to be scanned again keeps its mark only if it aged out. Any other
        # mark is cleared, so that the warning about it stops.
        has_aged = sql("a AND kept_because = b", a=is_earlier, b=text(rule.AGED_OUT))
        marks["kept_because"] = case([(has_aged, "kept_because")], marks["kept_because"])
        marks["is_behind"] = case([(is_earlier, "is_behind")], marks["is_behind"])
        outputs = {name: col(name) for name in tally_kinds(plan)} | marks | added.after(plan)
        outputs |= {marker: sql("1") for marker in self.history.markers}
        loses = case([(sql("reason IS NULL"), text(rule.STORED))], text(rule.SCANNED))
        return pipeline.select(
            rows, plan.dialect, outputs, where=sql("side <> x", x=loses), sharing=Sharing()
        )

    def _flag(self, name: str) -> exp.Expr:
        return sql("x = 1", x=exp.Var(this=self._holders.of(f"history.{name} | int")))

    def _may_erase(self, plan: Plan) -> exp.Expr:
        is_asked = self._flag("restates")
        if not plan.question.timeline.until:
            return is_asked
        # A period that `until` cuts short has fewer rows without any erasure, so only complete
        # periods may lose rows.
        return sql("a AND b", a=is_asked, b=periods.is_complete(plan))
