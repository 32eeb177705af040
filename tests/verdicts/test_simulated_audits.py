"""How often a whole audit, with every default metric, accuses a fair model or finds a real gap.

These are the simulations behind the table that opens docs/statistics.md. `pytest -rP` prints them.
"""

import numpy as np
import pytest

import fairsql
from tests.support import fair_models
from tests.support.fair_models import COMMON, RARE, SCORED, audited, groups, scored

pytestmark = [pytest.mark.slow, pytest.mark.simulation]
RUNS = 400


def share_that_fail(audit):
    share = fair_models.share_that_fail(audit, RUNS)
    print(f"{share:.1%} of {RUNS} audits have a fail")
    return share


@pytest.mark.parametrize("reference", ["largest", "best"])
@pytest.mark.parametrize("n_groups", [2, 6, 30])
@pytest.mark.parametrize(("outcome", "most"), [(COMMON, 0.05), (RARE, 0.08)], ids=["33%", "3%"])
def test_a_fair_model_is_seldom_accused(outcome, most, n_groups, reference):
    audit = audited(n_groups, RUNS, n_groups, outcome, reference=reference)
    assert share_that_fail(audit) <= most
    if reference == "largest":
        differ = audit.tradeoffs.query("base_rates_differ == True")
        assert differ["run"].nunique() <= 0.05 * RUNS


def regression(random, size):
    truth = random.lognormal(10, 0.6, size)
    columns = {"y": truth, "p": truth * random.lognormal(0, 0.3, size)}
    return columns, {"task": "regression", "label": "y", "prediction": "p"}


def four_classes(random, size):
    truth = random.choice(4, size, p=[0.4, 0.3, 0.2, 0.1])
    said = np.clip(truth + random.choice([-1, 0, 1], size, p=[0.12, 0.76, 0.12]), 0, 3)
    spec = {"task": "multiclass", "classes": [0, 1, 2, 3], "label": "y", "prediction": "p"}
    return {"y": truth, "p": said}, spec


def skewed_amount(random, size):
    return {"pay": random.lognormal(10, 1, size)}, {"amounts": "pay"}


@pytest.mark.parametrize("task", [regression, four_classes, skewed_amount])
def test_the_other_tasks_are_seldom_accused_among_30_groups(task):
    table = groups(RUNS, 30)
    columns, spec = task(np.random.default_rng(1), len(table))
    assert (
        share_that_fail(fairsql.audit(table.assign(**columns), by="g", per="run", **spec)) <= 0.08
    )


def test_one_group_of_30_whose_scores_are_higher_is_found():
    table = scored(np.random.default_rng(2), RUNS, 30, COMMON[0])
    is_raised = table["g"] == 2
    assert is_raised.sum() / RUNS == pytest.approx(260, abs=5)
    table["s"] = np.minimum(table["s"] + 0.1 * is_raised, 1)
    findings = fairsql.audit(table, **SCORED, threshold=0.5).findings
    found = findings.query("group_name == '2'")["run"].nunique() / RUNS
    print(f"It fails in {found:.1%} of {RUNS} audits")
    assert found >= 0.9
