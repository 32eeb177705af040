"""One row of `checks` in words: what was found, since when, and what to do next."""

from __future__ import annotations

import datetime
from operator import itemgetter

from fairsql.export import next_steps
from fairsql.export.evidence import evidence
from fairsql.export.gaps import Gap
from fairsql.export.reasons import without_assumption
from fairsql.export.sentences import in_baseline, sentence, when
from fairsql.export.text import amount, capitalised, place_of, slice_title
from fairsql.plan import Question
from fairsql.plan.reasons import COULD_HIDE, FEW_COMPARED, LOST
from fairsql.run import Run
from fairsql.run.local_database import Record
from fairsql.spec import expectations
from fairsql.spec.checklist import NamedCheck
from fairsql.spec.parts import Acceptance
from fairsql.spec.yaml_file import as_yaml_line
from fairsql.values import TOTAL


def age(question: Question, row: Record, latest: str | None) -> str | None:
    """Whether an alert is new or ongoing. In a period before the `latest`, it is neither."""
    if not (latest and row["period"] == latest and row["failing_since"]):
        return None
    has_lapsed = row.get("accepted_until") == str(question.timeline.last_night)
    return "new" if row["failing_since"] == latest or has_lapsed else "ongoing"


def ongoing(run: Run) -> set[int]:
    """The ids of the blocking rows that blocked alike in the run before, and have done so since."""
    question = run.results.question
    slices = (axis.name for axis in question.axes if axis != question.period_axis)
    subject = itemgetter("check_name", "attribute", "group_key", "verdict", *slices)

    def key(row: Record) -> object:
        """A gap that has reversed is another gap."""
        return subject(row), row["verdict"] == "fail" and (row["difference"] or 0) > 0

    def still_blocking(logged: list[Record]) -> set[int]:
        last: dict[object, str] = {}
        for row in logged:
            last[key(row)] = max(
                str(row.get("period") or datetime.date.max), last.get(key(row), "")
            )
        # An episode that began after the period that blocked is another one.
        rows = (row for row in run.results.checks if row["blocking"] and key(row) in last)
        return {id(row) for row in rows if last[key(row)] >= (row.get("failing_since") or "")}

    return set.intersection(*map(still_blocking, run.blocked_before or [[]]))


def is_accepted(row: Record) -> bool:
    return bool(row["verdict"] == "fail" and not row["offending"])


def is_lost(row: Record) -> bool:
    return str(row["reason"]).startswith(LOST)


def is_accepted_loss(question: Question, row: Record) -> bool:
    until = row.get("accepted_until") or ""
    return is_lost(row) and not row["offending"] and until > str(question.timeline.last_night)


def alert(
    question: Question, check: NamedCheck, row: Record, gap: Gap | None, its_age: str | None
) -> str:
    since = row["failing_since"] if question.period else None
    start = capitalised(", ".join(filter(None, [its_age, f"since {since}."]))) if since else ""
    parts = [start, _finding(question, check, row, gap), _acceptance(question, check, row)]
    return " ".join(filter(None, parts))


def next_step(question: Question, check: NamedCheck, row: Record) -> str:
    if not row["offending"]:
        return ""
    if check.measures:
        return next_steps.OF_EXPECTATIONS[check.measures]
    fitting = (
        x for start, x in next_steps.OF_UNDEFINED.items() if str(row["reason"]).startswith(start)
    )
    by_verdict = {"fail": next_steps.OF_FAIL, "inconclusive": next_steps.OF_INCONCLUSIVE}
    if FEW_COMPARED in str(row["reason"]) or row["reason"] == COULD_HIDE:
        by_verdict["inconclusive"] = next_steps.OF_FEW_COMPARED
    elif question.membership.is_estimated(row["attribute"]):
        by_verdict["inconclusive"] = next_steps.OF_UNCERTAIN_GROUPS
    entry = as_yaml_line("accept", [{"group": _to_accept(question, row), "until": "DATE"}])
    return (by_verdict.get(row["verdict"]) or next(fitting)).format(accept=f"{entry} in the check")


def _to_accept(question: Question, row: Record) -> str:
    """The row's slice, and its group if it has one."""
    values = ((axis.title, row[axis.name]) for axis in question.per_axes)
    parts = [f"{name}={str(x).replace('%', '%25').replace('&', '%26')}" for name, x in values]
    return "&".join([*parts, *filter(None, [row["group_key"]])])


def _finding(question: Question, check: NamedCheck, row: Record, gap: Gap | None) -> str:
    if check.expectation and row["value"] is not None:
        return _measurement(question, check.expectation, row)
    if gap is None or row["value"] is None:
        known = {axis: x for axis, x in place_of(row, question.axes).items() if x is not None}
        where = f"At {slice_title(known)}: " if known else ""
        is_group = row["group_name"] and row["attribute"] != TOTAL
        who = f"{row['group_name']} ({row['attribute']})" if is_group else row["attribute"]
        verdict = "" if is_lost(row) else f"{row['verdict']}, "
        return f"{where}{who}: {verdict}{row['reason']}."
    why = (
        f"Inconclusive: {without_assumption(row['reason'])}."
        if row["verdict"] == "inconclusive"
        else ""
    )
    return " ".join(filter(None, [sentence(gap), in_baseline(gap), evidence(gap), why]))


def _measurement(question: Question, expectation: expectations.Expectation, row: Record) -> str:
    value = row["value"]
    if expectation.metric == expectations.AGE:
        day = question.timeline.last_night - datetime.timedelta(int(value))
        since = "" if question.period else f", from about {day}"
        return f"The newest row is {value:,.1f} days old{since}."
    found = {
        expectations.ROWS: f"there are {amount(value)} rows",
        expectations.MISSING_SHARE: f"{value:.1%} of the rows lack their {expectation.attribute}",
        expectations.LABELLED_SHARE: f"{value:.1%} of the rows have a label",
        expectations.REPEATS: f"{amount(value)} of the rows repeat another",
    }
    period = f"{when(question, row['period'])}, " if question.period else ""
    return capitalised(f"{period}{found[expectation.metric]}.")


def _acceptance(question: Question, check: NamedCheck, row: Record) -> str:
    if not (row.get("accepted_until") and (row["verdict"] == "fail" or is_lost(row))):
        return ""

    def is_named(entry: Acceptance) -> bool:
        values, key = entry.split(question.per)
        own = {axis.title: row[axis.name] for axis in question.per_axes}
        return key in ("", row["group_key"]) and values.items() <= own.items()

    reason = max(filter(is_named, check.check.accept), key=lambda each: each.until).reason
    stands = is_accepted(row) or is_accepted_loss(question, row)
    state = "It is accepted until" if stands else "Its acceptance ended on"
    return f"{state} {row['accepted_until']}{f': {reason}' if reason else ''}".rstrip(".") + "."
