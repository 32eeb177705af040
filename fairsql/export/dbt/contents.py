"""The text of each generated model, test and schema file."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import yaml
from sqlglot import exp

from fairsql.dialects import Dialect
from fairsql.export.dbt import jinja
from fairsql.spec import Spec
from fairsql.spec.checklist import checklist, has_checks, reach
from fairsql.spec.suppression import refuse_outside_audit
from fairsql.sql import results
from fairsql.sql.core.expressions import col, over, sql, text
from fairsql.sql.core.rendering import render
from fairsql.sql.plan import Plan
from fairsql.sql.results.table import Table
from fairsql.sql.tally import periods
from fairsql.sql.tally.roll_up import tally, tally_columns, tally_kinds, tally_select
from fairsql.sql.tally.source import Source, spec_relation
from fairsql.store.fingerprint import tally_fingerprint
from fairsql.values import slug, unused_name

_LONG_AGO = -25_000


def _tables(spec: Spec, named: Sequence[str]) -> list[Table]:
    if not named:
        return results.usual(spec)
    chosen = [results.required(spec, name) for name in named]
    read = ["groups", *["checks"] * has_checks(spec)]
    read += ["disparities"] * any(table.follows_disparities for table in chosen)
    return [table for name, table in results.TABLES.items() if name in (*named, *read)]


class Contents:
    def __init__(self, spec: Spec, dialect: Dialect, name: str, named: Sequence[str]) -> None:
        refuse_outside_audit(spec, "fairsql dbt")
        self._name, self._dialect, self._relations = name, dialect, jinja.Relations()
        self._marker = f"shape_{tally_fingerprint(spec)[:8]}"
        self._incremental = bool(spec.period) and dialect.dbt_incremental
        changes = {
            f: self._relations.hide(getattr(spec, f))
            for f in ("query", "where")
            if getattr(spec, f)
        }
        self._model = self._relations.name_for_table(spec.table) if spec.table else None
        self._plan = Plan.for_storage(spec.model_copy(update=changes), dialect)
        self._plan.require_standalone()
        self._tables = _tables(spec, named)

    def _ref(self, part: str) -> exp.Table:
        return exp.table_(
            self._relations.name_for(f"ref('{self._name}_{part}')"), alias=f"stored_{part}"
        )

    def _template(self, statement: exp.Expr) -> str:
        return self._relations.template(render(statement, self._dialect))

    def _file(self, config: list[str], body: str) -> str:
        settings = ",\n    ".join([*config, "tags=['fairsql']"])
        adapters, dialect = list(self._dialect.dbt_adapters), self._dialect.name
        complaint = f"'fairsql wrote this for {dialect}, and the target is ' ~ target.type"
        return (
            f"{{{{ config(\n    {settings}\n) }}}}\n\n"
            f"{{% if execute and target.type not in {adapters} %}}\n"
            "  {{ exceptions.raise_compiler_error(\n"
            f"      {complaint}\n      ~ '. Run fairsql dbt again with the right --dialect.'\n"
            "  ) }}\n{% endif %}\n\n"
            f"{body}\n"
        )

    def models(self) -> Iterator[tuple[str, str]]:
        plan = self._plan
        yield f"{self._name}_tally.sql", self._tally()
        for table in self._tables:
            select = results.from_stored(plan, table, self._ref("tally"), self._ref("disparities"))
            config = ["materialized='table'", *self._dialect.dbt_config]
            yield f"{self._name}_{table.name}.sql", self._file(config, self._template(select))
        yield f"_{self._name}_models.yml", self._schema()

    def _tally(self) -> str:
        plan = self._plan

        def body(resume: exp.Expr | None) -> str:
            relation = (
                exp.table_(self._model, alias="predictions")
                if self._model
                else spec_relation(plan.spec, plan.dialect)
            )
            marker = {self._marker: sql("1")} if self._incremental else {}
            return self._template(tally_select(plan, tally(plan, Source(relation), resume), marker))

        if not self._incremental:
            return self._file(["materialized='table'"], body(None))
        day = periods.day_in_period(plan, self._first_rescanned())
        resume = self._of_stored(plan.double(sql("COALESCE(x, y)", x=day, y=_LONG_AGO)))
        config = [
            "materialized='incremental'",
            "incremental_strategy='delete+insert'",
            "unique_key='period_number'",
            "on_schema_change='fail'",
            'pre_hook="{% if is_incremental() %}'
            'DELETE FROM {{ this }} WHERE period IS NULL{% endif %}"',
        ]
        # A tally of another shape must get as far as dbt's own request for a full refresh.
        mending = (
            f"\n{{% if is_incremental() and '{self._marker}' in\n"
            "  adapter.get_columns_in_relation(this) | map(attribute='name') | map('lower') %}\n"
            f"UNION ALL\n{self._template(self._mended())}\n{{% endif %}}"
        )
        both = jinja.either("is_incremental()", body(resume), body(None))
        return self._file(config, both + mending)

    def _first_rescanned(self) -> exp.Expr:
        return sql("MAX(period_number) - back", back=reach(self._plan.spec))

    def _of_stored(self, aggregate: exp.Expr) -> exp.Expr:
        # A stray row dated in the future must not make later runs skip the present.
        reached = sql("period <= x", x=periods.first_open_period(self._plan))
        stored = exp.table_(self._relations.name_for("this"))
        return exp.select(aggregate).from_(stored).where(reached).subquery()

    def _mended(self) -> exp.Select:
        """The earlier periods that hold a time for each cell, with one time each."""
        stored = exp.table_(self._relations.name_for("this"), alias="stored_tally")
        mixed = exp.select("period_number").from_(stored.copy()).group_by("period_number")
        mixed = mixed.having(sql("MIN(latest_time) < MAX(latest_time)"))
        columns = {name: col(name) for name in [*tally_kinds(self._plan), self._marker]}
        columns["latest_time"] = over(sql("MAX(latest_time)"), ["period_number"])
        is_earlier = sql("period_number < x", x=self._of_stored(self._first_rescanned()))
        rows = exp.select(*columns.values()).from_(stored)
        rows.add_comments(["Periods stored with a time for each cell are written again, with one."])
        return rows.where(is_earlier, col("period_number").isin(query=mixed))

    def tests(self) -> Iterator[tuple[str, str]]:
        taken = [f"{self._name}_input_is_valid"]
        totals = exp.select("COUNT(*) AS n_groups", "SUM(n_invalid) AS n_invalid")
        totals = totals.from_(self._ref("groups")).where(sql("attribute = '(all)'"))
        unsound = (
            exp.select("*")
            .from_(totals.subquery("totals"))
            .where(sql("n_groups = 0 OR n_invalid > 0"))
        )
        unsound.add_comments(["Fails on an empty source, invalid values or a misspelt positive."])
        yield f"{taken[0]}.sql", self._file(["severity='error'"], self._template(unsound))
        for each in checklist(self._plan.spec) if has_checks(self._plan.spec) else ():
            taken.append(
                unused_name(f"{self._name}_{slug(each.name)}", [*taken, *self._model_names()])
            )
            offending = col("offending") if self._dialect.boolean == "x" else sql("offending = 1")
            own = self._plan.native(self._dialect.collated, col("check_name"))
            rows = exp.select("*").from_(self._ref("checks"))
            rows = rows.where(sql("own = name AND x", own=own, name=text(each.name), x=offending))
            config = [f"severity='{each.check.severity}'"]
            yield f"{taken[-1]}.sql", self._file(config, self._template(rows))

    def _model_names(self) -> list[str]:
        own = (
            name for name, table in results.TABLES.items() if table.is_asked_for(self._plan.spec)
        )
        chosen = (table.name for table in self._tables)
        return [f"{self._name}_{table}" for table in ("tally", *own, *chosen)]

    def _schema(self) -> str:
        plan, meanings = self._plan, {c.name: c.meaning for c in tally_columns(self._plan)}
        if self._incremental:
            meanings[self._marker] = (
                "Always 1. Its name changes with what shapes the tally, so that dbt asks for "
                "--full-refresh in place of mixing two kinds of count."
            )
        about = "Additive counts and sums. The only model that reads the predictions."
        described = [("tally", about, meanings)] + [
            (
                table.name,
                table.description,
                {c.name: c.meaning for c in table.stored_columns(plan.spec)},
            )
            for table in self._tables
        ]
        models = [
            {
                "name": f"{self._name}_{table}",
                "description": description,
                "columns": [
                    {"name": jinja.escape(name), "description": jinja.escape(meaning)}
                    | ({} if slug(name) == name else {"quote": True})
                    for name, meaning in columns.items()
                ],
            }
            for table, description, columns in described
        ]
        document = {"version": 2, "models": models}
        return yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=100)
