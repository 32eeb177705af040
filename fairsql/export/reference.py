"""What `fairsql metrics` prints, from the declarations."""

from __future__ import annotations

from fairsql.errors import SpecError
from fairsql.export.screen import Screen
from fairsql.metrics import METRICS
from fairsql.metrics.criteria import CRITERIA
from fairsql.spec.problems import unknown_subject


def describe(name: str | None) -> str:
    out = Screen()
    if name is None:
        out.table(["metric", "formula"], [(m.name, m.formula) for m in METRICS.values()])
        out.line()
        out.table(["criterion", "question"], [(c.name, c.question) for c in CRITERIA.values()])
        out.line()
        out.line("For one in full: fairsql metrics NAME", "dim")
    elif metric := METRICS.get(name.lower()):
        users = [c.name for c in CRITERIA.values() if metric.name in c.metrics]
        out.line(f"{metric.name}: {metric.title}", "bold")
        facts = {
            "Meaning": metric.meaning,
            "Formula": metric.formula,
            "Needs": ", ".join(sorted(metric.needs)),
            "Interval": metric.interval.value,
            "Judged on": f"its {metric.scale.value}, against {', '.join(metric.scale.fields)}",
            "A higher value": metric.higher.value if metric.higher else "has no side",
            "Undefined with": metric.undefined_when,
            "Criteria": ", ".join(users) or "none",
            "Other names": metric.other_names,
        }
        out.hanging(facts.items())
    elif criterion := CRITERIA.get(name.lower()):
        out.line(f"{criterion.name}: {criterion.question}", "bold")
        formulas = [("Metric", f"{m} = {METRICS[m].formula}") for m in criterion.metrics]
        needs = ", ".join(sorted(criterion.needs))
        out.hanging([*formulas, ("Needs", needs), ("Other names", criterion.other_names)])
    else:
        hint = unknown_subject(name, METRICS)
        raise SpecError(f'unknown metric or criterion "{name}". {hint}')
    return out.text()
