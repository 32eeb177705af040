"""Many synthetic audits at once, each a value of `per`, of models that treat every group alike."""

import numpy as np
import pandas as pd

import fairsql

ROWS = 3000
SCORED = {"label": "y", "score": "s", "by": "g", "per": "run"}
# The Beta distribution of the scores, and the threshold.
COMMON, RARE = ((2, 4), 0.5), ((0.3, 9.7), 0.2)


def groups(runs, n_groups, rows=ROWS):
    """The k-th group has a share of each audit's rows in proportion to 1 / k^1.2."""
    shares = np.arange(1, n_groups + 1) ** -1.2
    sizes = np.round(rows * shares / shares.sum()).astype(int)
    one = np.repeat(np.arange(n_groups), sizes)
    return pd.DataFrame({"run": np.repeat(np.arange(runs), len(one)), "g": np.tile(one, runs)})


def scored(random, runs, n_groups, shape):
    """Perfectly calibrated scores."""
    table = groups(runs, n_groups)
    scores = random.beta(*shape, len(table))
    return table.assign(s=scores, y=(random.random(len(table)) < scores).astype(int))


def audited(seed, runs, n_groups, outcome, **spec):
    shape, threshold = outcome
    table = scored(np.random.default_rng(seed), runs, n_groups, shape)
    return fairsql.audit(table, **SCORED, threshold=threshold, favourable="negative", **spec)


def share_that_fail(audit, runs):
    return audit.findings["run"].nunique() / runs
