"""The macros that find the stored tally, copy it during a build, and report kept periods."""

from __future__ import annotations

from collections.abc import Iterator

from sqlglot import exp

from fairsql.export.dbt import jinja
from fairsql.export.dbt.audit import DbtAudit
from fairsql.sql.history import formats, rule, unsettled
from fairsql.store import fingerprint
from fairsql.values import slug


class HistoryMacros:
    def __init__(self, audit: DbtAudit) -> None:
        self._audit, self._model, question = audit, audit.model("tally"), audit.question
        shape = f"shape_{fingerprint.tally_fingerprint(question)[:8]}"
        self._shape = f"'{shape}'"
        self._layout = f"layout_{fingerprint.layout_fingerprint(question)[:8]}"
        self._since = f"since_{slug(str(question.timeline.since or 'ever'))}"
        # Columns that are always 1, and whose names tell a later run how the tally was counted.
        self.markers = {
            shape: "Always 1. Its name changes with what shapes the tally, so that a run is "
            "refused in place of mixing two kinds of count.",
            self._layout: "The same, but its name survives a renaming of the source.",
            self._since: "Always 1. A run under another since scans every period.",
        }
        self._codes = f"codes_{fingerprint.codes_fingerprint(question)[:8]}"
        if question.amount_columns:
            self.markers[self._codes] = "Always 1. Its name changes with the codes for missing."
        if variables := ", ".join(dict.fromkeys(audit.placeholders.variables)):
            self._shape = f"'{shape}_' ~ local_md5([{variables}] | join('|'))[:8]"
            self.markers[audit.placeholders.of("history.shape")] = self.markers.pop(shape)

    def macros(self) -> Iterator[str]:
        called = self._audit.macro
        yield jinja.macro(called("history"), [], self._history())
        yield jinja.macro(called("before_tally"), [], self._before_tally())
        if self._audit.question.period:
            yield jinja.macro(called("start_date"), ["history"], self._start_date())
            yield jinja.macro(called("after_tally"), [], self._after_tally())

    def _history(self) -> str:
        question, same_codes = self._audit.question, ""
        if question.amount_columns:
            same_codes = (
                f"\n{{%- set fits = fits and (' {self._codes} ' in names"
                " or ' codes_' not in names) %}"
            )
        return f"""\
{{#- The model reads a copy of its last table, as some adapters drop that before they build. #}}
{{%- set copy = this.incorporate(path={{'identifier': this.identifier ~ '__copy'}}, type='table')%}}
{{%- set drops = flags.FULL_REFRESH and {_is_set("drop_history")} %}}
{{%- set table = execute and not drops and (load_relation(this) or load_relation(copy)) %}}
{{%- set columns = adapter.get_columns_in_relation(table) if table else [] %}}
{{%- set shape, names = {self._shape}, ' ' ~ columns | join(' ', 'name') | lower ~ ' ' %}}
{{%- set fits = shape ~ ' ' in names or {_is_set("renamed")}
    and ' shape_' in names and ('{self._layout}' in names or ' layout_' not in names) %}}\
{same_codes}
{{{{ return({{'table': fits and table, 'differs': ' shape_' in names and not fits, 'shape': shape,
    'temporary': copy, 'copy_of_table': table if flags.WHICH in ['compile', 'show'] else copy,
    'is_old': ' earliest_time ' not in names, 'has_since': ' {self._since} ' in names,
    'names': names, 'restates': {_is_set("restate")}}}) }}}}"""

    def _before_tally(self) -> str:
        cause = "spec, or a var() in it," if self._audit.placeholders.variables else "spec"
        targets = self._audit.targets
        names = {"copy": "{{ history.temporary }}", "table": "{{ this }}"}
        statements = {
            each.name: f"  {each.dbt_copying.format(**names)}" for each in targets.dialects
        }
        copying = f"""
{{%- elif history.table and load_relation(this) %}}
  {{%- do adapter.drop_relation(history.temporary) %}}
{targets.merged(statements)}"""
        return f"""\
{{%- set history = {self._audit.macro("history")}() %}}
{{%- if history.differs %}}
  {{{{ exceptions.raise_compiler_error(
      'fairsql: the {cause} has changed what {self._model} counts. Nothing was changed. '
      ~ 'To keep its history, undo the change, or generate the new spec under another --name. If '
      ~ 'only the source or its columns have new names, build once with --vars "fairsql_renamed: '
      ~ 'true". To drop the history and count again, run: dbt build --full-refresh --select '
      ~ '{self._model}+ --vars "fairsql_drop_history: true"') }}}}\
{copying if self._audit.question.period else ""}
{{%- endif %}}"""

    def _start_date(self) -> str:
        table = exp.table_(self._audit.placeholders.of("history.table"))
        query = self._audit.on_each_target(
            lambda plan: unsettled.start_date(plan, formats.stored_tally(plan, table))
        )
        # Without `since` a restatement needs no first day, and may find older rows.
        resumes = "not (flags.FULL_REFRESH or history.restates)"
        if self._audit.question.timeline.since:
            resumes = "history.restates or not flags.FULL_REFRESH"
        if lacking := list(formats.awaiting_scan(self._audit.question)):
            # A tally that has the newest of these columns has them all.
            resumes = f"({resumes}) and ' {lacking[-1]} ' in history.names"
        return f"""\
{{#- The first day that this run reads again. None means every row. #}}
{{%- set query %}}
{query}
{{%- endset %}}
{{%- set query = 'SELECT MIN(period) FROM ' ~ history.table if history.restates else query %}}
{{%- set resumes = history.table and history.has_since and ({resumes}) %}}
{{%- set found = resumes and run_query(query).rows[0][0] %}}
{{{{ log(this.identifier ~ ' reads from ' ~ (found | string)[:10], info=true) if found }}}}
{{{{ return(modules.datetime.date.fromisoformat((found | string)[:10]) if found else none) }}}}"""

    def _after_tally(self) -> str:
        unit = self._audit.question.period
        return f"""\
{{%- do adapter.drop_relation({self._audit.macro("history")}().temporary) if execute %}}
{{%- for why, first, last in run_query('SELECT kept_because, MIN(period) AS first_period, '
    ~ 'MAX(period) AS last_period FROM ' ~ this ~ ' GROUP BY kept_because') or [] if why %}}
  {{%- set kept = 'fairsql: {self._model} keeps what it had for {unit}s from ' ~ first ~ ' to '
      ~ last ~ ', as the source has less: ' ~ why ~ '.' %}}
  {{%- set erase = ' If rows were deleted on purpose, build once with '
      ~ '--vars "fairsql_restate: true".' %}}
  {{%- do log(kept, info=true) if why == '{rule.AGED_OUT}'
      else exceptions.warn(kept ~ erase) if why != '{rule.TOO_LONG}'
      else exceptions.raise_compiler_error(kept ~ ' Keep its rows for longer than a {unit}, or '
          ~ 'generate a shorter period under another --name.' ~ erase) %}}
{{%- endfor %}}"""


def _is_set(name: str) -> str:
    """A Jinja test of a flag in --vars. It compares text, since the string "false" is truthy."""
    return f"var('fairsql_{name}', false) | string | lower == 'true'"
