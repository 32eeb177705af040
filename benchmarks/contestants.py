"""One timed run of one contestant, in a process of its own: `contestants.py NAME OPTIONS_JSON`.

Each does its imports, then yields what is to be timed, then yields its figures by group. The
peers' environments run this file too, so it imports nothing of theirs or ours at the top.
"""

import json
import math
import re
import sys
import time
from pathlib import Path

ATTRIBUTES = ["race", "sex", "age_band"]
PAIR = "race & sex"
FLOOR = "SELECT race, sex, age_band, label, COUNT(*), SUM(score) FROM {} GROUP BY 1, 2, 3, 4"
SPEC = {"label": "label", "score": "score", "threshold": 0.5, "by": [*ATTRIBUTES, ("race", "sex")]}
TABLES = ("groups", "disparities", "criteria", "calibration", "findings", "tradeoffs")
RATES = ("selection_rate", "tpr", "fpr", "ppv", "accuracy")
COVARIATES = ["x0", "x1", "x2", "x3", "x4", "x5", "grade", "site"]
AEQUITAS_RATES = (*RATES, "base_rate", "tnr", "fnr", "fdr", "npv", "false_omission_rate")


def _frame(path):
    import pandas as pd

    return pd.read_parquet(path)


def floor(source):
    if "://" in source:
        import psycopg

        def run():
            with psycopg.connect(source.replace("+psycopg", "")) as connection:
                return connection.execute(FLOOR.format("predictions")).fetchall()
    else:
        import duckdb

        def run():
            with duckdb.connect() as connection:
                connection.execute("SET enable_progress_bar = false")
                return connection.execute(FLOOR.format(f"'{source}'")).fetchall()

    sums = {}
    for race, sex, age_band, label, n, score in (yield run):
        for group in (race, sex, age_band, f"{race} & {sex}"):
            so_far = sums.get(group, (0, 0, 0))
            sums[group] = (so_far[0] + n, so_far[1] + n * label, so_far[2] + score)
    yield {g: {"n": n, "base_rate": y / n, "mean_score": s / n} for g, (n, y, s) in sums.items()}


def fairsql(source, as_frame=False, tables=TABLES, **fields):
    import pandas  # noqa: F401
    import sqlglot.dialects.duckdb

    from fairsql import audit

    if "://" in source:
        import psycopg  # noqa: F401
        import sqlalchemy.dialects.postgresql.psycopg  # noqa: F401
        import sqlglot.dialects.postgres  # noqa: F401

        fields["table"] = "predictions"
    source = _frame(source) if as_frame else source

    def run():
        result = audit(source, **SPEC | fields)
        return result, [getattr(result, table) for table in tables]

    result, frames = yield run
    assert len(frames[0])
    groups = result.groups
    if "threshold" in groups:
        groups = groups[groups["threshold"] == groups["threshold"].quantile(0.5, "lower")]
    if "period" in groups:
        groups = groups[groups["period"] == groups["period"].max()]
    shared = [name for name in ("n", "base_rate", "mean_score", *RATES) if name in groups]
    yield (
        groups.drop_duplicates("group_name")
        .set_index("group_name")[shared]
        .fillna(-1)
        .to_dict("index")
    )


def two_rates(source):
    import pandas as pd
    import sqlglot.dialects.duckdb  # noqa: F401

    from fairsql import audit

    rows = pd.read_csv(source)
    rows["high"] = rows["decile_score"] >= 5

    def run():
        spec = {"label": "two_year_recid", "prediction": "high", "by": "race"}
        return audit(rows, select=["tpr", "fpr"], **spec).groups

    yield (yield run).set_index("group_name")[["tpr", "fpr"]].to_dict("index")


def aequitas(source, as_frame=False):
    import pyarrow.parquet  # noqa: F401
    from aequitas.bias import Bias
    from aequitas.fairness import Fairness
    from aequitas.group import Group

    loaded = _frame(source) if as_frame else None

    def run():
        rows = loaded if as_frame else _frame(source)
        rows = rows[ATTRIBUTES].assign(
            score=(rows["score"] >= 0.5).astype(int),
            label_value=rows["label"],
            **{PAIR: rows["race"] + " & " + rows["sex"]},
        )
        counts, _ = Group().get_crosstabs(rows, attr_cols=[*ATTRIBUTES, PAIR])
        return Fairness().get_group_value_fairness(Bias().get_disparity_major_group(counts, rows))

    names = {"group_size": "n", "prev": "base_rate", "pprev": "selection_rate", "precision": "ppv"}
    found = (yield run).rename(columns=names).set_index("attribute_value")
    yield found[["n", "base_rate", *RATES]].to_dict("index")


def fairlearn(source):
    import pandas as pd
    from fairlearn import metrics
    from sklearn.metrics import accuracy_score, precision_score

    functions = (metrics.selection_rate, metrics.true_positive_rate, metrics.false_positive_rate)
    five = dict(zip(RATES, (*functions, precision_score, accuracy_score), strict=True))

    def run():
        rows = _frame(source)
        rows[PAIR] = rows["race"] + " & " + rows["sex"]
        outcomes = {"y_true": rows["label"], "y_pred": (rows["score"] >= 0.5).astype(int)}
        return pd.concat(
            metrics.MetricFrame(metrics=five, sensitive_features=rows[name], **outcomes).by_group
            for name in [*ATTRIBUTES, PAIR]
        )

    yield (yield run).to_dict("index")


def fairlearn_two_rates(source):
    import pandas as pd
    from fairlearn import metrics

    rows = pd.read_csv(source)
    outcomes = {"y_true": rows["two_year_recid"], "y_pred": rows["decile_score"] >= 5}
    two = {"tpr": metrics.true_positive_rate, "fpr": metrics.false_positive_rate}

    def run():
        frame = metrics.MetricFrame(metrics=two, sensitive_features=rows["race"], **outcomes)
        return frame.by_group

    yield (yield run).to_dict("index")


def adjusted(source, outcome):
    import pandas  # noqa: F401
    import sqlglot.dialects.duckdb  # noqa: F401

    from fairsql import audit

    fields = {"amounts": "pay"} if outcome == "pay" else {"prediction": outcome}

    def run():
        spec = {"by": "sex", "reference": {"sex": "Male"}, "adjust": COVARIATES}
        return audit(source, **spec, **fields).adjusted

    row = (yield run).set_index("group_name").loc["Female"]
    gap = row["difference"] if outcome == "pay" else math.log(row["odds_ratio"])
    yield {"Female": {"coefficient": gap}}


def statsmodels(source, outcome):
    import pandas as pd
    import pyarrow.parquet  # noqa: F401
    import statsmodels.api as sm

    def run():
        rows = pd.read_parquet(source, columns=["sex", outcome, *COVARIATES])
        terms = pd.get_dummies(rows[COVARIATES], drop_first=True, dtype=float)
        terms = terms.assign(intercept=1.0, female=(rows["sex"] == "Female").astype(float))
        if outcome == "pay":
            fit = sm.OLS(rows[outcome], terms, hasconst=True).fit(cov_type="HC1")
        else:
            fit = sm.Logit(rows[outcome], terms, hasconst=True, check_rank=False).fit(disp=0)
        return fit.params["female"], fit.bse["female"]

    yield {"Female": {"coefficient": (yield run)[0]}}


def _megabytes(name):
    return int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def main(name, options):
    steps = globals()[name](**json.loads(options))
    run = next(steps)
    # Linux then counts the peak from here, without what loading a frame took.
    Path("/proc/self/clear_refs").write_text("5")
    before, start = _megabytes("VmRSS"), time.perf_counter()
    result = run()
    seconds, peak = time.perf_counter() - start, _megabytes("VmHWM")
    measured = {"seconds": seconds, "peak": peak, "growth": peak - before}
    print(json.dumps(measured | {"figures": steps.send(result)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
