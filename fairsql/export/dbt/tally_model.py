"""The one model that reads the predictions, and the macros that guard its history."""

from __future__ import annotations

from collections.abc import Iterator

from sqlglot import exp

from fairsql.export.dbt import jinja
from fairsql.export.dbt.audit import DbtAudit, tagged
from fairsql.spec.checklist import reach
from fairsql.sql.core.expressions import col, over, sql
from fairsql.sql.core.pipeline import named
from fairsql.sql.plan import Plan
from fairsql.sql.tally import periods
from fairsql.sql.tally.roll_up import tally, tally_kinds, tally_select
from fairsql.sql.tally.source import Source, spec_relation
from fairsql.store.fingerprint import tally_fingerprint

_STORED_COLUMNS = "adapter.get_columns_in_relation(this) | map(attribute='name') | map('lower')"


def is_incremental(plan: Plan) -> bool:
    return bool(plan.spec.period) and plan.dialect.dbt_incremental


class TallyModel:
    def __init__(self, audit: DbtAudit) -> None:
        self._audit, self._holders = audit, audit.placeholders
        self._this = exp.table_(self._holders.of("this"))
        self._incremental = [plan for plan in audit.plans.values() if is_incremental(plan)]
        # A column named for what shapes the tally, which the values of its variables do too.
        self.marker = f"shape_{tally_fingerprint(audit.spec)[:8]}"
        self._shape = f"'{self.marker}'"
        if variables := ", ".join(dict.fromkeys(self._holders.variables)):
            self._shape = f"'{self.marker}_' ~ local_md5([{variables}] | join('|'))[:8]"
            self.marker = self._holders.of(f"{audit.macro('shape')}()")

    def text(self) -> str:
        audit, plans = self._audit, self._audit.plans.items()
        config = audit.targets.merged({name: self._config(plan) for name, plan in plans})
        body = audit.targets.merged({name: self._body(plan) for name, plan in plans})
        if self._incremental:
            body = f"{{% set start_date = {audit.macro('start_date')}() -%}}\n{body}"
        return audit.file(config, body)

    def _config(self, plan: Plan) -> str:
        hook = f'pre_hook="{{{{ {self._audit.macro("before_tally")}() }}}}"'
        if not is_incremental(plan):
            return tagged("materialized='table'", hook)
        how = "incremental_strategy='delete+insert'", "unique_key='period_number'"
        return tagged("materialized='incremental'", *how, "on_schema_change='fail'", hook)

    def _body(self, plan: Plan) -> str:
        if not is_incremental(plan):
            return self._counting(plan, None)
        start = periods.DateToFill(
            day=self._holders.of("start_date"),
            day_before=self._holders.of("start_date - modules.datetime.timedelta(1)"),
            number=self._holders.of("(start_date - modules.datetime.date(1970, 1, 1)).days"),
        )
        both = jinja.either("start_date", self._counting(plan, start), self._counting(plan, None))
        mended = self._audit.template(plan, self._mended(plan, start))
        return f"{both}\n{{%- if start_date %}}\nUNION ALL\n{mended}\n{{%- endif %}}"

    def _counting(self, plan: Plan, start: periods.Resume) -> str:
        model = plan.spec.table and self._holders.of_table(plan.spec.table)
        # A subquery, since under --empty dbt gives a ref() an alias of its own.
        relation = (
            named(exp.select("*").from_(exp.table_(model)))
            if model
            else spec_relation(plan.spec, plan.dialect)
        )
        marker = {self.marker: sql("1")} if is_incremental(plan) else {}
        rows = tally(plan, Source(relation), start)
        return self._audit.template(plan, tally_select(plan, rows, marker))

    def _mended(self, plan: Plan, start: periods.DateToFill) -> exp.Select:
        """The earlier periods that hold a time for each cell, with one time each."""
        mixed = exp.select("period_number").from_(self._this.copy()).group_by("period_number")
        mixed = mixed.having(sql("MIN(latest_time) < MAX(latest_time)"))
        columns = {name: col(name) for name in [*tally_kinds(plan), self.marker]}
        columns["latest_time"] = over(sql("MAX(latest_time)"), ["period_number"])
        first = plan.native(plan.dialect.midnight.format(day=start.day))
        rows = exp.select(*columns.values()).from_(self._this.copy())
        rows.add_comments(["Periods stored with a time for each cell are written again, with one."])
        return rows.where(sql("period < x", x=first), col("period_number").isin(query=mixed))

    def _start_date(self, plan: Plan) -> exp.Select:
        # A stray row dated in the future must not make later runs skip the present.
        reached = sql("period <= x", x=periods.first_open_period(plan))
        first = sql("MAX(period_number) - back", back=reach(plan.spec)).as_("first_period")
        stored = exp.select(first).from_(self._this.copy()).where(reached).subquery("reached")
        return exp.select(periods.start_of(plan, col("first_period")).as_("start_date")).from_(
            stored
        )

    def macros(self) -> Iterator[str]:
        called = self._audit.macro
        yield jinja.macro(called("shape"), [], f"{{{{ return({self._shape}) }}}}")
        yield jinja.macro(called("before_tally"), [], self._before_tally())
        if self._incremental:
            yield jinja.macro(called("start_date"), [], self._finding_start_date())

    def _finding_start_date(self) -> str:
        audit = self._audit
        queries = {
            p.dialect.name: audit.template(p, self._start_date(p)) for p in self._incremental
        }
        return f"""\
{{#- The first day that this run reads again. None means every row. #}}
{{%- if not is_incremental() or {audit.macro("shape")}() not in
    {_STORED_COLUMNS} %}}
  {{{{ return(none) }}}}
{{%- endif %}}
{{%- set query %}}
{audit.targets.merged(queries)}
{{%- endset %}}
{{%- set found = run_query(query).rows[0][0] %}}
{{%- set start_date = found and modules.datetime.date.fromisoformat((found | string)[:10]) %}}
{{{{ log(this.identifier ~ ' reads from ' ~ start_date, info=true) if start_date }}}}
{{{{ return(start_date) }}}}"""

    def _before_tally(self) -> str:
        audit, model = self._audit, self._audit.model("tally")
        cause = "spec, or a var() in it," if self._holders.variables else "spec"
        return f"""\
{{#- Two kinds of count must not be mixed, nor a history replaced unasked. #}}
{{%- if execute and not should_full_refresh() and load_relation(this) %}}
  {{%- set columns =
      {_STORED_COLUMNS} | list %}}
  {{%- if (is_incremental() or ' shape_' in columns | join(' '))
      and {audit.macro("shape")}() not in columns %}}
    {{{{ exceptions.raise_compiler_error(
        'fairsql: the {cause} has changed what {model} counts, so its stored periods '
        ~ 'no longer fit. Nothing was changed. To keep them, undo the change, or generate the new '
        ~ 'spec under another --name. To count again from the source, which drops any period '
        ~ 'that the source has lost, run: dbt build --full-refresh --select {model}+'
        ~ (', without +full_refresh: false' if config.get('full_refresh') is false)) }}}}
  {{%- elif is_incremental() %}}
    DELETE FROM {{{{ this }}}} WHERE period IS NULL
  {{%- endif %}}
{{%- endif %}}"""
