"""What a run says about the periods that it kept or changed."""

from __future__ import annotations

import datetime
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from fairsql.errors import DataError, listing
from fairsql.plan import Question
from fairsql.spec.calendar import period_holding
from fairsql.sql.history import rule
from fairsql.sql.tally.measures import EMPTY_SOURCE
from fairsql.store.comparison import ComparedPeriod
from fairsql.store.options import Options
from fairsql.store.warehouse import Sizes

_MOST_WARNINGS = 10


def restating(
    question: Question, periods: Sequence[datetime.date], *, dropping: bool = False
) -> str:
    """The flags that restate these periods."""
    end = period_holding(max(periods), question.period, back=-1)
    flags = "--restate --drop-history" if dropping else "--restate"
    return f"{flags} --since {min(periods)} --until {end}"


def _stretches(periods: Sequence[ComparedPeriod]) -> list[list[ComparedPeriod]]:
    """Runs of consecutive periods that were kept, unreplaced, for the same reason."""
    return [list(own) for why, own in groupby(periods, lambda each: each.kept_because) if why]


def _days(periods: Sequence[ComparedPeriod]) -> list[datetime.date]:
    return [each.start for each in periods if each.start]


def _title(question: Question, periods: Sequence[ComparedPeriod]) -> str:
    first, *later = _days(periods)
    if not later:
        return f"the {question.period} of {first}"
    return f"the {len(periods):,} {question.period}s from {first} to {later[-1]}"


def _loss(question: Question, periods: Sequence[ComparedPeriod]) -> str:
    why, title = periods[0].kept_because, _title(question, periods)
    before, now = sum(p.rows_before for p in periods), sum(p.rows_now for p in periods)
    if why not in (rule.AGED_OUT, rule.TOO_LONG, rule.LOST_ROWS, EMPTY_SOURCE):
        return f"the source has {why} of {title}"
    left = f"the source has {now:,} of the {before:,} rows stored for {title}"
    return left if why in (rule.LOST_ROWS, EMPTY_SOURCE) else f"{left}, as when rows age out"


def _remedy(question: Question, periods: Sequence[ComparedPeriod], options: Options) -> str:
    why = periods[0].kept_because
    if why == EMPTY_SOURCE:
        return "Check that the source has been loaded."
    is_erasure = why == rule.LOST_ROWS and not options.restate
    is_erasure &= all(2 * each.rows_now > each.rows_before for each in periods)
    flags = restating(question, _days(periods), dropping=not is_erasure)
    aim = "delete that history" if why == rule.AGED_OUT else "store the source's rows in its place"
    return f"To {aim}, run with {flags}"


def on_kept(question: Question, periods: Sequence[ComparedPeriod], options: Options) -> list[str]:
    """A warning for each run of kept periods. A routine run reports aged-out ones only once."""
    warnings, is_nightly = [], not (options.restate or options.full_refresh)
    for stretch in _stretches(periods):
        why = stretch[0].kept_because
        is_behind = why == EMPTY_SOURCE or any(each.is_behind for each in stretch)
        is_old_news = all(each.was_kept == why == rule.AGED_OUT for each in stretch)
        if is_nightly and is_old_news and not is_behind:
            continue
        blocks = ", but is out of date, so checks of it block" if is_behind else ""
        remedy = _remedy(question, stretch, options)
        warnings.append(f"{_loss(question, stretch)}. What is stored is kept{blocks}. {remedy}")
    if len(warnings) <= _MOST_WARNINGS:
        return warnings
    others = _days([each for stretch in _stretches(periods) for each in stretch])
    every = listing(map(str, others), len(others))
    return [*warnings[:_MOST_WARNINGS], f"in all, these stored periods are kept: {every}."]


def on_removed(periods: Sequence[ComparedPeriod]) -> Iterator[str]:
    if days := _days([each for each in periods if not (each.rows_now or each.kept_because)]):
        names = listing(map(str, days), 5)
        yield f"the source has no rows for {names}, so what was stored is removed."


def refuse_unfinished(question: Question, periods: Sequence[ComparedPeriod]) -> None:
    """Raises if a period loses old rows while it still gains new ones, so is never complete."""
    if lost := [each for each in periods if each.kept_because == rule.TOO_LONG]:
        shorter = "Store a shorter period, with --period day and another --into"
        remedy = "Keep the rows for longer" if question.period == "day" else shorter
        raise DataError(
            f"the source has lost some of the {lost[0].rows_before:,} rows stored for "
            f"{_title(question, lost[:1])}, and has newer ones, as if it kept rows for less than a "
            f"{question.period}. Nothing was replaced. {remedy}. If rows were deleted on purpose, "
            f"run with {restating(question, _days(lost[:1]), dropping=True)}"
        )


def refuse_rebuild(question: Question, periods: Sequence[ComparedPeriod]) -> None:
    """Raises if a full refresh under a changed spec would lose any stored period."""
    if stretches := _stretches(periods):
        raise rebuild_would_lose(listing((_loss(question, each) for each in stretches), 3))


def rebuild_would_lose(why: str) -> DataError:
    return DataError(
        f"a full refresh under a changed spec replaces every period, and {why}. Add --drop-history "
        "to delete that history, or keep it by storing under another name."
    )


def refuse_other_source(
    periods: Sequence[ComparedPeriod], changed: Collection[datetime.date | None]
) -> None:
    """Raises if a new source would replace stored periods, since it may be another model's."""
    if days := _days([each for each in periods if each.rows_before and each.start in changed]):
        raise DataError(
            "the source is not the one that the last run read, and it has other rows for "
            f"{listing(map(str, days), 3)}. Nothing was replaced. If these are the same model's "
            "predictions, run with --renamed. Otherwise store them under another name."
        )


def on_changed(
    periods: Sequence[ComparedPeriod], changed: Collection[datetime.date | None]
) -> Iterator[str]:
    for each in periods:
        if each.start in changed:
            name = each.start or "No time"
            same = ", with other values" if each.rows_before == each.rows_now else ""
            yield f"{name}: {each.rows_before:,} rows before, {each.rows_now:,} now{same}"


def on_fewer(before: int, now: int, what: str) -> Iterator[str]:
    """A warning if the rows that have no period, which each run replaces, have become fewer."""
    if now < before:
        yield f"{what} had {before:,} rows, and is replaced by one with only {now:,}."


def on_added(name: str, stored: Sizes, own: Sizes) -> str:
    first = min(filter(None, own), default=None)
    if first is None:
        return f"{name} is added, and has no period yet. All other history is kept."
    gaps = [str(period) for period in stored if period and period > first and period not in own]
    missing = f" It lacks {listing(gaps, 3)}, for which the source has lost rows." if gaps else ""
    return f"{name} is added, and starts at {first}.{missing} All other history is kept."


def on_codes(periods: Sequence[ComparedPeriod]) -> list[str]:
    kept = [each.start for each in periods if each.start and each.kept_because]
    if not kept:
        return []
    return [
        f"the amounts stored for {kept[0]} to {kept[-1]} are now undefined. They may include the "
        "codes in missing, and the source no longer has all the rows to count them again."
    ]
