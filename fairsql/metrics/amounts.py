"""The metric of one of the user's amounts: its mean, its geometric mean or a quantile."""

from __future__ import annotations

from dataclasses import replace

from fairsql.metrics.metric import UNBOUNDED, Higher, Interval, Metric, Scale


def mean(name: str, of: str, among: str, better: str | None) -> Metric:
    """The mean of one of the user's columns or expressions."""
    rows = {"all": "", "selected": "predicted positive"}.get(among, f"truly {among}")
    whose = f" among the rows that are {rows}" if rows else ""
    lacking = f"no rows with a value that are {rows}" if rows else "no rows with a value"
    return Metric(
        *(name, f"mean {name}", f"mean of {of}{whose}", f"The mean of {of}{whose}."),
        *(lacking, "", Interval.AMOUNT),
        needs=frozenset({"all": [], "selected": ["prediction"]}.get(among, ["label"])),
        scale=Scale.STANDARDIZED,
        bounds=UNBOUNDED,
        is_users=True,
        higher=Higher.given(better),
        figure=name,
        among=among,
        of_each_class=among != "all",
        of_all_classes=among == "all",
    )


def as_geometric_mean(amount: Metric, noun: str) -> Metric:
    return _summarised(amount, "geometric mean", f"geometric mean {noun}", Interval.GEOMETRIC)


def as_quantile(amount: Metric, noun: str, share: float) -> Metric:
    """
    >>> pay = mean("pay", "pay", "all", None)
    >>> [as_quantile(pay, "pay", share).title for share in (0.5, 0.01, 0.999)]
    ['median pay', '1st percentile of pay', '99.9th percentile of pay']
    """
    percent = f"{share * 100:.12g}"
    is_regular = "." in percent or percent in ("11", "12", "13")
    ending = "th" if is_regular else {"1": "st", "2": "nd", "3": "rd"}.get(percent[-1], "th")
    kind = "median" if share == 0.5 else f"{percent}{ending} percentile"
    title = f"median {noun}" if share == 0.5 else f"{kind} of {noun}"
    return replace(_summarised(amount, kind, title, Interval.QUANTILE), quantile=share)


def _summarised(amount: Metric, kind: str, title: str, interval: Interval) -> Metric:
    formula = kind + amount.formula.removeprefix("mean")
    return replace(
        amount, title=title, formula=formula, meaning=f"The {formula}.", interval=interval
    )
