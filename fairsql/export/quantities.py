"""A metric's values, and a change in it, in the metric's own terms."""

from __future__ import annotations

from fairsql.export.text import decimals, figure
from fairsql.metrics import Metric


class Quantities:
    """Formats values with enough digits to show `step`, the smallest change to be reported."""

    def __init__(self, metric: Metric, step: float) -> None:
        self._scale = 100 if metric.is_proportion else 1
        self._is_share, step = metric.is_proportion, abs(step) * self._scale
        usual = 1 if self._is_share else 0
        self._places = min(max(decimals(step) - self._is_share, usual), 8) if step else None

    def value(self, x: float) -> str:
        if self._places is None:
            return figure(x, share=self._is_share)
        return f"{x * self._scale:,.{self._places}f}" + ("%" if self._is_share else "")

    def signed(self, x: float) -> str:
        return f"{x * self._scale:+z,.{1 if self._places is None else self._places}f}"

    def change(self, x: float) -> str:
        return self.signed(x) + (" points" if self._is_share else "")

    def size(self, x: float) -> str:
        return self.change(abs(x)).lstrip("+")

    def interval(self, low: float | None, high: float | None) -> str:
        if low is None or high is None:
            return "no interval"
        return f"{self.signed(low)} to {self.signed(high)}"
