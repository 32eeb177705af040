"""The text of each generated file."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator

from fairsql.export.dbt import jinja, shared_steps
from fairsql.export.dbt.audit import DbtAudit, tagged
from fairsql.export.dbt.data_tests import data_tests
from fairsql.export.dbt.descriptions import descriptions
from fairsql.export.dbt.messages import Messages
from fairsql.export.dbt.tally_model import TallyModel
from fairsql.sql import results

# Templates by name, and then by dialect.
_Templates = dict[str, dict[str, str]]


def contents(audit: DbtAudit, inherits: Callable[[str], bool]) -> Iterator[tuple[str, str, str]]:
    """Each file's kind, name and text. `inherits` says if the project sets a materialization."""
    tally = TallyModel(audit)
    yield "model", f"{audit.model('tally')}.sql", tally.text()
    models, steps = _results(audit)
    for name, versions in models.items():
        own = [] if inherits(name) else ["materialized='table'"]
        configs = {each.name: tagged(*own, *each.dbt_config) for each in audit.targets.dialects}
        config = audit.targets.merged(configs)
        yield "model", f"{name}.sql", audit.file(config, audit.targets.merged(versions))
    yield "model", f"_{audit.model('models')}.yml", descriptions(audit, tally.history.markers)
    for name, text in data_tests(audit):
        yield "test", f"{name}.sql", text
    macros = [audit.setup_guard(), *tally.history.macros()]
    macros += Messages(audit).macros() if audit.question.checklist.is_given else ()
    yield "macro", f"{audit.model('macros')}.sql", "\n\n".join(macros) + "\n"
    if steps:
        yield "macro", f"{audit.model('steps')}.sql", "\n\n".join(steps) + "\n"


def _results(audit: DbtAudit) -> tuple[_Templates, list[str]]:
    """The result models, and a macro for each run of steps that some of them share."""
    models: _Templates = defaultdict(dict)
    steps: _Templates = defaultdict(dict)
    for dialect, plan in audit.plans.items():
        stored = audit.ref("tally"), audit.ref("disparities")
        names = [table.name for table in audit.tables]
        selects = zip(names, results.sharing_steps(plan, names, *stored), strict=True)
        whole = {audit.model(name): audit.template(plan, select) for name, select in selects}
        factored = shared_steps.factored(whole, audit.macro(""))
        for gathered, own in zip((models, steps), factored, strict=True):
            for name, template in own.items():
                gathered[name][dialect] = template
    macros = []
    for name, versions in steps.items():
        body = audit.targets.merged(versions)
        parameters = [shared_steps.STORED] if f"{{{{ {shared_steps.STORED} }}}}" in body else []
        macros.append(jinja.macro(name, parameters, body))
    return models, macros
