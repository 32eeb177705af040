"""The formulas of docs/statistics.md in their textbook forms, sharing no code with fairsql."""

import math

import numpy as np

NAN = math.nan


def divide(a, b):
    return a / b if b else NAN


def wilson(p, n, z):
    if math.isnan(p):
        return NAN, NAN
    centre, half = p + z * z / (2 * n), z * math.sqrt(max(p * (1 - p), 0) / n + z * z / (4 * n * n))
    low, high = (centre - half) / (1 + z * z / n), (centre + half) / (1 + z * z / n)
    return (0 if p == 0 else low), (1 if p == 1 else high)


def t_quantile(z, df):
    """Abramowitz and Stegun, 26.7.5."""
    terms = [
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    ]
    return z + sum(term / df**power for power, term in enumerate(terms, start=1))


def donner_zou(x, x_low, x_high, y, y_low, y_high):
    def bound(a, b, sign):
        a, b = a * (2 * x - a), b * (2 * y - b)
        if sign < 0 and abs(b) < 1e-9:
            return divide(a, 2 * x * y) if a else 0
        return divide(x * y + sign * math.sqrt(max((x * y) ** 2 - a * b, 0)), b)

    if math.isnan(x_low + y_low):
        return NAN, NAN
    return bound(x_low, y_high, -1), bound(x_high, y_low, +1)


def effective_size(weights, values=None):
    """Kish's size, or that of the linearised variance of the values' mean if it is less."""
    weights = np.asarray(weights, float)
    kish = weights.sum() ** 2 / (weights**2).sum() if len(weights) else 0
    if values is None or not kish:
        return kish
    squares = (values - np.average(values, weights=weights)) ** 2
    variance = np.average(squares, weights=weights)
    if variance < 1e-20:
        return kish
    return min(kish, variance * weights.sum() ** 2 / (weights**2 @ squares))


def gap_beyond_chance(own, theirs, z, comparisons, kind):
    """The least difference and ratio of the larger to the smaller value, and the margins' factor.

    Each side has value, low, high and size. `kind` is proportion, count ratio, or anything else.
    """
    growth = 1.85 * math.log(comparisons)
    freedom = max(min(own["size"], theirs["size"]) - 2, 1)
    stretch = math.sqrt(z * z + growth) / z * math.exp(growth / (4 * freedom))
    smaller, larger = sorted([own, theirs], key=lambda side: side["value"])
    x, y = larger["value"], smaller["value"]
    low, high = x - stretch * (x - larger["low"]), y + stretch * (smaller["high"] - y)
    if kind in ("proportion", "count ratio") and larger["low"] > 0:
        on_log = math.log(x / larger["low"])
        low = x * math.exp(-stretch * on_log * max(0.73 + 1.5 * on_log / z, 1))
    if kind == "count ratio" and smaller["high"]:
        high = y + (smaller["high"] - y) * stretch ** (2 - y / smaller["high"])
    ratio = donner_zou(x, low, x, y, y, high)[0] if high else math.inf
    return x - y - math.hypot(x - low, high - y), ratio, stretch
