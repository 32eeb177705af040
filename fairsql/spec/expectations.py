"""What a spec expects of the data itself. Each is a check with one row."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from fairsql.spec import resolve
from fairsql.spec.fields import span_hours
from fairsql.spec.schema import Fields

AGE, ROWS, MISSING_SHARE, LABELLED_SHARE = "age_in_days", "n", "missing_share", "labelled_share"
REPEATS = "repeated_rows"
# How many days in a row may be without rows, beyond any regular break, as over a holiday.
DAYS_OF_GRACE = 3


@dataclass(frozen=True)
class Expectation:
    # The row's `metric`, and the limit on its `value`. The default `max_age` has no fixed one.
    metric: str
    limit: float | None
    # What is wanted, and the reason to give when it is not so.
    wanted: str
    reason: str
    # The grouping whose missing values are counted.
    attribute: str = ""

    @property
    def is_ceiling(self) -> bool:
        return self.metric in (AGE, MISSING_SHARE, REPEATS)


def of_age(span: str) -> Expectation:
    days = (span_hours(span) or 0) / 24
    return Expectation(AGE, days, f"a row newer than {span}", f"no row is newer than {span}")


def of_default_age(period: str) -> Expectation:
    span = f"{DAYS_OF_GRACE + 1} days" if period == "day" else f"2 {period}s"
    wanted = f"a row within {span}, beyond any regular break"
    return Expectation(AGE, None, wanted, f"no row has come for {span} or more")


def expected(spec: Fields) -> Iterator[tuple[str, Expectation]]:
    """The expectations under `expect`, each with the name of its check."""
    expect = spec.expect
    if (rows := expect.min_rows) is not None:
        texts = f"at least {rows:,} rows", f"there are fewer than {rows:,} rows"
        yield "min_rows", Expectation(ROWS, rows, *texts)
    if (share := expect.max_missing_group) is not None:
        attributes = resolve.coarsest_groupings(resolve.groupings(spec))
        most = f"{share * 100:g}% of the rows"
        for name in attributes:
            texts = f"{name} missing in at most {most}", f"{name} is missing in over {most}"
            suffix = f"_by_{name.replace(' & ', '_')}" if len(attributes) > 1 else ""
            yield f"max_missing_group{suffix}", Expectation(MISSING_SHARE, share, *texts, name)
    if (share := expect.min_labelled) is not None:
        least = f"{share * 100:g}% of the rows"
        texts = f"a label in at least {least}", f"under {least} have a label"
        yield "min_labelled", Expectation(LABELLED_SHARE, share, *texts)
    if expect.unique:
        key = " and ".join(expect.unique)
        texts = f"no two rows with the same {key}", f"some rows have the same {key} as another"
        yield "unique", Expectation(REPEATS, 0, *texts)
