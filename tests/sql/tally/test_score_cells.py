"""However an engine finds a score's cell, a score on a cut or one float from it falls right."""

import math
from bisect import bisect_right
from collections import Counter
from decimal import Decimal

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fairsql
from tests.support.synthetic import seeded

HUNDREDTHS = [i / 100 for i in range(1, 101)]


def edges_of(low, high, bins):
    low, high = Decimal(str(low)), Decimal(str(high))
    return [float(low + (high - low) * i / bins) for i in range(bins + 1)]


def beside(cuts):
    near = (math.nextafter(cut, way) for cut in cuts if cut for way in (-math.inf, math.inf))
    return sorted({*cuts, *near})


def assert_exact(audit, scores, edges, thresholds):
    bins = Counter(min(bisect_right(edges, score), len(edges) - 1) for score in scores)
    found = audit.calibration.query("attribute == 'g' and threshold == @thresholds[0]")
    assert found["n"].tolist() == [bins[i] for i in sorted(bins)]
    selected = audit.groups.query("attribute == 'g'")["tp"].tolist()
    assert selected == [sum(score >= cut for score in scores) for cut in thresholds]


def fields(edges, thresholds):
    scale = {"score_range": (edges[0], edges[-1]), "bins": len(edges) - 1}
    return {"label": "y", "score": "s", "by": "g", "threshold": thresholds, **scale}


@pytest.mark.parametrize(
    ("edges", "thresholds"),
    [
        (edges_of(0, 1, 10), [0.5]),
        (edges_of(0, 1, 10), HUNDREDTHS),
        (edges_of(0, 1, 100), [0.575, 1.0]),
        (edges_of(1, 10, 10), [5.0]),
        (edges_of(-0.3, 0.4, 7), [-0.3, 0.0, 0.25]),
        (edges_of(300, 850, 11), [301.5, 402.0, 503.0, 604.0, 705.0]),
    ],
)
def test_scores_on_and_beside_each_cut(core_engine, edges, thresholds):
    scores = [s for s in beside([*edges, *thresholds]) if edges[0] <= s <= edges[-1]]
    table = core_engine.load(
        {"g": "text", "y": "int", "s": "double"}, [("a", 1, s) for s in scores]
    )
    audit = fairsql.audit(core_engine.source, table=table, **fields(edges, thresholds))
    assert_exact(audit, scores, edges, thresholds)


@pytest.mark.slow
@seeded(25)
@given(
    low=st.decimals(-(10**6), 10**6, places=3),
    width=st.decimals("0.01", 1000, places=2),
    bins=st.integers(2, 60),
    place=st.floats(0, 1),
)
def test_any_scale(low, width, bins, place):
    edges = edges_of(low, low + width, bins)
    thresholds = [edges[0] + float(width) * place]
    scores = [s for s in beside([*edges, *thresholds]) if edges[0] <= s <= edges[-1]]
    audit = fairsql.audit(
        pd.DataFrame({"g": "a", "y": 1, "s": scores}), **fields(edges, thresholds)
    )
    assert_exact(audit, scores, edges, thresholds)


def test_scores_off_an_unknown_scale_are_still_cut_exactly(core_engine):
    scores = [-1e49, -5.0, -1e-300, 0.0, 0.5, 1.0, math.nextafter(1, 2), 7.0, 1e49]
    table = core_engine.load({"g": "text", "s": "double"}, [("a", s) for s in scores])
    cuts = [0.0, 0.5, 1.0, 7.0]
    audit = fairsql.audit(core_engine.source, table=table, score="s", by="g", threshold=cuts)
    rates = audit.groups.query("attribute == 'g'")["selection_rate"]
    assert (rates * 9).round().tolist() == [6, 5, 4, 2]
