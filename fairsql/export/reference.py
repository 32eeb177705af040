"""What `fairsql metrics` prints, from the declarations."""

from __future__ import annotations

from collections.abc import Set

from fairsql.errors import SpecError
from fairsql.export.screen import Screen
from fairsql.metrics import tasks
from fairsql.plan.tasks import TASKS
from fairsql.spec.problems import unknown_subject

# The default task, which is not worth listing among a metric's needs.
_DEFAULT_SETTING = next(f"task: {name}" for name, task in TASKS.items() if task.is_default)


def _needs(name: str, columns: Set[str]) -> str:
    setting = tasks.setting_for(name)
    needs = ", ".join(sorted(columns))
    return needs if setting == _DEFAULT_SETTING else f"{needs}, and {setting}"


def describe(name: str | None) -> str:
    out, metrics, criteria = Screen(), tasks.every_metric(), tasks.every_criterion()
    if name is None:
        out.table(["metric", "formula"], [(m.name, m.formula) for m in metrics.values()])
        out.line()
        out.table(["criterion", "question"], [(c.name, c.question) for c in criteria.values()])
        out.line()
        out.line("For one in full: fairsql metrics NAME", "dim")
    elif metric := metrics.get(name.lower()):
        users = [c.name for c in criteria.values() if metric.name in c.metrics]
        out.line(f"{metric.name}: {metric.title}", "bold")
        facts = {
            "Meaning": metric.meaning,
            "Formula": metric.formula,
            "Needs": _needs(metric.name, metric.needs),
            "Interval": metric.interval.value,
            "Judged on": f"its {metric.scale.value}, against {', '.join(metric.scale.fields)}",
            "A higher value": metric.higher.value if metric.higher else "has no side",
            "Undefined with": metric.undefined_when,
            "Criteria": ", ".join(users) or "none",
            "Other names": metric.other_names,
        }
        out.hanging(facts.items())
    elif criterion := criteria.get(name.lower()):
        out.line(f"{criterion.name}: {criterion.question}", "bold")
        formulas = [("Metric", f"{m} = {metrics[m].formula}") for m in criterion.metrics]
        needs = _needs(criterion.name, {n for m in criterion.metrics for n in metrics[m].needs})
        out.hanging([*formulas, ("Needs", needs), ("Other names", criterion.other_names)])
    else:
        hint = unknown_subject(name, metrics.values(), criteria)
        raise SpecError(f'unknown metric or criterion "{name}". {hint}')
    return out.text()
