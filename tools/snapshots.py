"""The statements that tests/sql/snapshots holds. `python -m tools.snapshots` writes them again."""

import fairsql
from tests.support import ROOT

FOLDER = ROOT / "tests" / "sql" / "snapshots"
DECISIONS = {"table": "loans", "label": "defaulted", "prediction": "declined", "by": "sex"}
SCORES = DECISIONS | {"prediction": None, "score": "risk", "threshold": 0.5}
MONTHS = {"time": "scored_at", "period": "month"}
RATES = DECISIONS | {"select": ["selection_rate", "fpr"]}
MODELS = {"models": {"old": {"prediction": "declined"}, "new": {"score": "risk", "threshold": 0.5}}}
STATEMENTS = {
    "plain": RATES | {"plain": True},
    "plain_verdicts": DECISIONS | {"plain": True, "result": "disparities"},
    "groups": RATES | {"result": "groups"},
    "rates": RATES,
    "disparities": DECISIONS,
    "criteria": DECISIONS | {"result": "criteria", "select": "equalized_odds"},
    "findings": RATES | {"result": "findings", "dialect": "duckdb"},
    "tradeoffs": DECISIONS | {"result": "tradeoffs"},
    "calibration": SCORES | {"result": "calibration"},
    "scores": SCORES,
    "thresholds": SCORES | {"result": "groups", "threshold": [0.3, 0.5], "dialect": "snowflake"},
    "checks": DECISIONS | MONTHS | {"result": "checks", "checks": [{"metric": "fpr", "window": 3}]},
    "control": RATES | {"control": "branch", "dialect": "bigquery"},
    "rest": RATES | {"reference": "rest", "weight": "w", "weight_type": "sampling"},
    "amounts": {"table": "staff", "by": "sex", "amounts": "pay"},
    "top": SCORES | {"result": "groups", "threshold": None, "top": "3%", "select": "tpr"},
    "classes": RATES | {"result": "groups", "task": "multiclass", "classes": ["a", "b", "c"]},
    "impact": DECISIONS | {"result": "impact", "favourable": "negative", "control": "branch"},
    "changes": DECISIONS | {"result": "changes", "prediction": None, "select": "fpr"} | MODELS,
    "frontier": SCORES | {"result": "frontier", "threshold": [0.3, 0.5], "select": "fpr"},
    "drivers": RATES | {"result": "drivers", "control": "branch"},
    "named_positive": RATES | {"result": "groups", "positive": "bad", "dialect": "mysql"},
}
# These only add a step or two to another, so they are held to the rules and not saved.
_REPEATING = ("disparities", "criteria", "findings", "tradeoffs", "frontier", "named_positive")
SNAPSHOTS = [name for name in STATEMENTS if name not in _REPEATING]


def statement(name):
    return fairsql.to_sql(**{"dialect": "postgres"} | STATEMENTS[name]) + "\n"


if __name__ == "__main__":
    for name in SNAPSHOTS:
        (FOLDER / f"{name}.sql").write_text(statement(name))
