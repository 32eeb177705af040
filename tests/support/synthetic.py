"""Seeded, synthetic rows that several tests audit."""

import datetime

import numpy as np
import pandas as pd
from hypothesis import settings

from tests.support import confusion

SCORED = {"label": "y", "score": "s", "threshold": 0.5, "by": "g"}


def random_table(seed, size=None):
    random = np.random.default_rng(seed)
    size = size or int(random.integers(150, 600))
    groups = random.choice(list("abcd"), size, p=random.dirichlet([8] * 4))
    scores = random.beta(2, 2, size).round(2)
    labels = (random.random(size) < scores * np.where(groups == "a", 0.7, 1)).astype(int)
    return pd.DataFrame({"g": groups, "y": labels, "s": scores, "p": (scores >= 0.5).astype(int)})


def seeded(examples):
    return settings(max_examples=examples, derandomize=True, deadline=None, database=None)


COLUMNS = {"g": "text", "y": "int", "s": "double", "t": "date"}


def rows_of(day, flagged=5):
    pairs = confusion("a", 12, 5, 20, 4) + confusion("A", 10, flagged, 15, 5)
    return [(g, y, 0.3 + 0.4 * p + day / 100, datetime.date(2025, 3, day)) for g, y, p in pairs]
