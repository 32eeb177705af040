"""A quantile of an amount, with an interval between two order statistics.

`sql/tally/bands.py` counts the values in narrow bands, and docs/statistics.md has the method.
"""

from __future__ import annotations

from sqlglot import exp

from fairsql.spec.parts import Rules
from fairsql.sql.core.expressions import (
    Columns,
    Parts,
    all_of,
    case,
    number,
    over,
    sql,
    text,
    total,
)
from fairsql.sql.estimators import distributions
from fairsql.sql.estimators.amount import absent_column
from fairsql.sql.estimators.estimator import Estimator, IntervalMethod
from fairsql.sql.estimators.moments import Moments
from fairsql.sql.tally import bands
from fairsql.sql.tally.measures import Measure


class QuantileOfBands(Estimator):
    method = IntervalMethod.RANKS

    def _named(self, *stems: str) -> dict[str, str]:
        """By a template's word for it, each of this quantile's own columns."""
        return {stem: f"{self.metric.name}_{stem.rstrip('_')}" for stem in stems}

    @property
    def _count(self) -> str:
        return f"{self.metric.name}_band_rows"

    def measures(self) -> list[Measure]:
        return self.design.measures_of(self.metric.name)

    def sums(self) -> Columns:
        name = self.metric.name
        among = Moments(self.plan, name, self.metric.among).condition
        kept_under = text(bands.kept_under(self.plan.question, name))
        only = all_of(among, sql("a = b", a=bands.BAND_OF, b=kept_under))
        assert only is not None
        weights = zip(self.design.suffixes, (bands.WEIGHT, bands.WEIGHT_SQUARES), strict=False)
        return {self._count + suffix: total(own.name, only) for suffix, own in weights} | {
            f"{name}_band_sum": total("band_sum", only),
            f"{name}_band_squares": total(sql("band_sum * band_sum / band_weight"), only),
            f"{name}_band_min": sql("MIN(x)", x=case([(only, "band_min")])),
            f"{name}_band_max": sql("MAX(x)", x=case([(only, "band_max")])),
            absent_column(self.metric): total(sql("weight - x", x=f"rows_of_{name}"), among),
        }

    def _z(self) -> exp.Expr:
        """Before any correction for simultaneous intervals, which needs the groups' count."""
        return self.plan.by_rules(lambda rules: self.plan.double(distributions.z_of(rules)))

    def of_bands(self) -> Columns:
        """Columns of a group's row for one band. Each may read those before it."""
        group = self.plan.group_keys
        own = self._named("band_rows", "so_far", "whole", "size_", "n_groups", "middle", "spread")
        parts: Parts = {
            **own,
            "q": number(self.metric.quantile or 0, as_double=True),
            "z": self._z(),
        }
        columns = {own["so_far"]: over(total(self._count), group, [bands.BAND])}
        columns |= {
            own["whole"] + x: over(total(self._count + x), group) for x in self.design.suffixes
        }
        size = self.design.size([own["whole"]])
        # The bands of one group add up to 1, so this counts the groups.
        is_judged = sql("whole > 0 AND NOT small", small=self.plan.too_small(size), **own)
        n_groups = over(total(sql("band_rows / whole", **own), is_judged), self.plan.attribute_keys)
        is_chosen = self.plan.question.reference_end(self.metric)
        pairs = "(n_groups - 1) * n_groups / 2" if is_chosen else "n_groups - 1"
        far_z = sql(f"SQRT(z * z + 1.85 * LN(GREATEST({pairs}, 1)))", **parts)
        templates = {
            "place": "(size_ - 1) * q + 1",
            "rank_to": "so_far * size_ / whole",
            "rank_from": "(so_far - band_rows) * size_ / whole",
            "low_rank": "FLOOR(middle - z * spread)",
            "high_rank": "-FLOOR(-middle - z * spread)",
            "far_low_rank": "FLOOR(middle - far_z * spread)",
            "far_high_rank": "LEAST(-FLOOR(-middle - far_z * spread), size_)",
        }
        columns |= {
            own["size_"]: sql("GREATEST(x, 1)", x=size),
            own["n_groups"]: n_groups,
            own["middle"]: sql("(size_ + 1) * q", **parts),
            own["spread"]: sql("SQRT(size_ * q * (1 - q))", **parts),
        }
        names = self._named(*templates)
        return columns | {names[n]: sql(x, far_z=far_z, **parts) for n, x in templates.items()}

    def over_bands(self) -> Columns:
        """Aggregates over a group's bands."""
        own = self._named("band_rows", "band_sum", "band_min", "band_max", "size_", "place")
        own |= self._named("rank_to", "rank_from", "low_rank", "high_rank")
        own |= self._named("far_low_rank", "far_high_rank")
        # This interpolates between two ranks, as NumPy's default method does.
        part = (
            "CASE WHEN band_min = band_max THEN band_min ELSE band_sum / band_rows END"
            " * GREATEST(LEAST(rank_to, place) - GREATEST(rank_from, place - 1), 0)"
        )
        found = {"at_place": total(sql(part, **own), sql("band_rows > 0", **own))}
        has_bounds = "low_rank >= 1 AND high_rank <= size_ + 1e-9"
        for end in ("low", "high", "far_low", "far_high"):
            edge = "band_min" if end.endswith("low") else "band_max"
            reached = f"{has_bounds} AND rank_to >= {end}_rank - 1e-9"
            found[f"at_{end}"] = sql(f"MIN(CASE WHEN {reached} THEN {edge} END)", **own)
        return {f"{self.metric.name}_{stem}": value for stem, value in found.items()}

    def denominators(self) -> list[list[str]]:
        return [[self._count]]

    def of_group(self) -> Columns:
        own = self._named("band_rows", "band_sum", "band_squares", "at_place")
        summed = [
            *(self._count + x for x in self.design.suffixes),
            own["band_sum"],
            own["band_squares"],
        ]
        columns = {f"slice_{name}": over(total(name), self.plan.attribute_keys) for name in summed}
        return columns | {self.name: sql("CASE WHEN band_rows > 0 THEN at_place END", **own)}

    def interval_inputs(self) -> Columns:
        def margin(end: str) -> exp.Expr:
            own = sql("ABS(a - b)", a=self.name, b=f"{self.metric.name}_at_{end}")

            def under(rules: Rules) -> exp.Expr:
                is_widened = rules.simultaneous and not end.startswith("far")
                nominal = self.plan.double(distributions.z_of(rules))
                return sql("x * z / nominal", x=own, nominal=nominal) if is_widened else own

            return self.plan.by_rules(under)

        slice_ = {
            n: f"slice_{x}" for n, x in self._named("band_rows", "band_sum", "band_squares").items()
        }
        return {
            "drop_by": margin("low"),
            "rise_by": margin("high"),
            "far_drop": margin("far_low"),
            "far_rise": margin("far_high"),
            "slice_centre": sql("band_sum / band_rows", **slice_),
            "slice_mean_square": sql("band_squares / band_rows", **slice_),
            "slice_size": self.design.size([slice_["band_rows"]]),
        }
