"""Adjusted gaps against statsmodels, and a median against the floor."""

from benchmarks import data
from benchmarks.race import Line, contestant, medians

MILLION = 10**6


def adjust(folder):
    large, small = (data.with_covariates(folder, n * MILLION) for n in (10, 2))
    for title, outcome, least in (("Least squares", "pay", 8), ("Logistic", "denied", 1)):
        both = (contestant(name, large, outcome=outcome) for name in ("adjusted", "statsmodels"))
        (ours, theirs), fifth = (
            medians(*both, rounds=3),
            contestant("adjusted", small, outcome=outcome)(),
        )
        title += ", 10M rows and eight covariates, against statsmodels"
        yield Line(title, ours["seconds"], theirs["seconds"], least, faster=True)
        yield Line("Peak memory of that", ours["peak"], theirs["peak"], 0.1, "MB")
        yield Line("The same, against 2M rows", ours["peak"], fifth["peak"], 1.25, "MB")


def median(folder):
    path = data.file(folder, 100 * MILLION, tasks=True)
    spec = dict.fromkeys(["label", "score", "threshold"]) | {"amounts": {"cost": {"quantile": 0.5}}}
    kinds = {"sex": {"by": "sex"}, "race": {"by": "race"}, "all three attributes": {}}
    ours = [contestant("fairsql", path, **spec, **by) for by in kinds.values()]
    floor, *ours = medians(
        contestant("floor", path),
        *ours,
        rounds=3,
        shared=lambda found: {g: {"n": own["n"]} for g, own in found.items() if g != "(all)"},
    )
    for by, own in zip(kinds, ours, strict=True):
        title = f"A median by {by}, 100M rows ({own['peak']:.0f} MB), against the floor"
        yield Line(title, own["seconds"], floor["seconds"], 2.5)
