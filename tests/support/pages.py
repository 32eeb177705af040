"""Synthetic rows with a known answer, for tests of what the pages say."""

import numpy as np
import pandas as pd

from tests.support import GYP, confusion
from tests.support.compas import BLACK, SPEC

# The spec that `init` writes for COMPAS, with `favourable`. The harmed group is the reference.
COMPAS_AFTER_INIT = SPEC | {
    "by": ["race", "sex"],
    "reference": {"race": BLACK, "sex": "Male"},
    "checks": [{"criterion": "equalized_odds", "simultaneous": True}],
}
HEALTH = {"by": "race", "score": "cost_model", "top": "3%", "favourable": "positive"}
HEALTH |= {"amounts": "conditions", "wording": {"people": "patients", "predicted": "were chosen"}}
WEEKLY = {"label": "y", "prediction": "p", "by": "g", "favourable": "negative"}
WEEKLY |= {"time": "t", "period": "week", "reference": {"g": "Urban"}}
WEEKS = pd.date_range("2025-01-06", periods=31, freq="7D")
ORDERED = {"task": "multiclass", "label": "y", "prediction": "p", "by": "g"}
ORDERED["classes"] = ["low", "mid", "high", "top"]


def weekly(false_positives, last_days=7):
    """Of 1,000 truly negative rows a week, 100 of Urban's are flagged, and these of Rural's."""
    frames = []
    for week, fp in zip(WEEKS, false_positives, strict=True):
        rows = confusion("Urban", 300, 100, 900, 100) + confusion("Rural", 300, fp, 1000 - fp, 100)
        days = week + pd.to_timedelta(np.arange(len(rows)) % 7, "D")
        frames.append(pd.DataFrame(rows, columns=list(GYP)).assign(t=days))
    rows = pd.concat(frames)
    return rows[rows["t"] < WEEKS[-1] + pd.Timedelta(days=last_days)]


def ended_gap(last_days=7):
    """Rural's false positive rate is 30% in weeks 12 to 23, and like Urban's 10% in the others."""
    return weekly([300 if 12 <= week <= 23 else 100 for week in range(1, 32)], last_days)


def triaged(too_low, too_high):
    """So many of Rural's 400 rows a class are one class off, against 5% each way of Urban's."""
    names, rows = ORDERED["classes"], []
    for group, below, above in (("Urban", 40, 40), ("Rural", too_low, too_high)):
        size = 800 if group == "Urban" else 400
        for i, name in enumerate(names):
            low, high = names[max(i - 1, 0)], names[min(i + 1, 3)]
            rows += [(group, name, low)] * below + [(group, name, high)] * above
            rows += [(group, name, name)] * (size - below - above)
    return pd.DataFrame(rows, columns=list(GYP))


def two_models():
    """Both models flag Island, which is 1.5% of the rows, far more often than the others."""
    random = np.random.default_rng(138)
    g = np.repeat(["Urban", "Rural", "Island"], [28_000, 11_400, 600])
    y = (random.random(len(g)) < 0.25).astype(int)
    log_odds = -1 + 2 * y + 1.3 * (g == "Island")
    old, new = (1 / (1 + np.exp(-log_odds - random.normal(0, sd, len(g)))) for sd in (1.2, 1.1))
    return pd.DataFrame({"g": g, "y": y, "old": old, "new": new})


TWO_MODELS = {"label": "y", "by": "g", "favourable": "negative"}
TWO_MODELS["threshold"] = [0.2, 0.3, 0.4, 0.5, 0.6, 0.7]
TWO_MODELS["models"] = {"champion": {"score": "old"}, "challenger": {"score": "new"}}


def section(audit, title):
    """The items of the summary's section whose title starts so, each on one line."""
    found = [part for part in audit.summary().split("\n\n") if part.startswith(title)]
    return [" ".join(item.split()) for part in found for item in part.split("\n- ")[1:]]
