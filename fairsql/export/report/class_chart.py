"""Each group's confusion matrix."""

from __future__ import annotations

from collections import Counter

from fairsql.export.report.panel_kinds import matrix_panel
from fairsql.export.report.panels import ChartRequest, Panel, Panels, rows_of
from fairsql.export.text import amount, grouped
from fairsql.values import TOTAL

_MOST_CLASSES = 20


def confusion(request: ChartRequest) -> Panels:
    results, groups = request.view.results, request.grouping.coloured
    found = rows_of(results, "confusion", groups) if results.shown_class == TOTAL else []
    sizes = Counter[str]()
    for row in found:
        sizes[row["label"]] += row["n"]
    largest = dict(sizes.most_common(_MOST_CLASSES))
    names = [name for name in sizes if name in largest]
    is_cut_short = len(names) < len(sizes)
    some = f" These are the {len(names)} largest of {len(sizes)} classes." if is_cut_short else ""
    by_group = grouped(found, ["group_key"])
    for group in (group for group in groups if (group.key,) in by_group):
        own = by_group[(group.key,)]
        rows = [
            {name: row[name] for name in ("label", "prediction", "n")}
            | {"share": row["share_of_label"] or 0, "note": _note(row["share_of_label"])}
            for row in own
            if row["label"] in largest and row["prediction"] in largest
        ]
        size = f"{amount(sum(row['n'] for row in own))} rows.{some}"
        yield Panel(group.name, matrix_panel(names, rows), [group], size)


def _note(share: float | None) -> str:
    return "-" if share is None else "<1%" if 0 < share < 0.005 else f"{share:.0%}"
