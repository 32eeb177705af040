"""What can be measured: the metrics, their formulas and the criteria. Nothing here writes SQL."""

from fairsql.metrics.catalog import METRICS, users_metric
from fairsql.metrics.metric import Higher, Interval, Metric, Scale

__all__ = ["METRICS", "Higher", "Interval", "Metric", "Scale", "users_metric"]
