"""One row of `checks` in words: what was found, and since when."""

from __future__ import annotations

from fairsql.export.gaps import Gap
from fairsql.export.sentences import evidence, in_baseline, sentence, when
from fairsql.export.text import amount, capitalised, place_of, slice_title
from fairsql.plan import Question
from fairsql.run.local_database import Record
from fairsql.spec import expectations
from fairsql.spec.checklist import NamedCheck
from fairsql.values import TOTAL


def age(question: Question, row: Record, latest: str | None) -> str | None:
    """Whether a fail is new or ongoing. In a period before the `latest`, it is neither."""
    if not (latest and row["period"] == latest and row["failing_since"]):
        return None
    has_lapsed = row.get("accepted_until") == str(question.timeline.last_night)
    return "new" if row["failing_since"] == latest or has_lapsed else "ongoing"


def is_accepted(row: Record) -> bool:
    return bool(row["verdict"] == "fail" and not row["offending"])


def alert(
    question: Question, check: NamedCheck, row: Record, gap: Gap | None, its_age: str | None
) -> str:
    since = f"{capitalised(its_age)}, since {row['failing_since']}." if its_age else ""
    parts = [since, _finding(question, check, row, gap), _acceptance(check, row)]
    return " ".join(filter(None, parts))


def _finding(question: Question, check: NamedCheck, row: Record, gap: Gap | None) -> str:
    if check.expectation and row["value"] is not None:
        return _measurement(question, check.expectation, row)
    if gap is None or row["value"] is None:
        known = {axis: x for axis, x in place_of(row, question.axes).items() if x is not None}
        where = f"At {slice_title(known)}: " if known else ""
        is_group = row["group_name"] and row["attribute"] != TOTAL
        who = f"{row['group_name']} ({row['attribute']})" if is_group else row["attribute"]
        return f"{where}{who}: {row['verdict']}, {row['reason']}."
    why = f"Inconclusive: {row['reason']}." if row["verdict"] == "inconclusive" else ""
    return " ".join(filter(None, [sentence(gap), in_baseline(gap), evidence(gap), why]))


def _measurement(question: Question, expectation: expectations.Expectation, row: Record) -> str:
    value = row["value"]
    if expectation.metric == expectations.AGE:
        return f"The newest row is {value:,.1f} days old."
    found = {
        expectations.ROWS: f"there are {amount(value)} rows",
        expectations.MISSING_SHARE: f"{value:.1%} of the rows lack their {expectation.attribute}",
        expectations.LABELLED_SHARE: f"{value:.1%} of the rows have a label",
    }
    period = f"{when(question, row['period'])}, " if question.period else ""
    return capitalised(f"{period}{found[expectation.metric]}.")


def _acceptance(check: NamedCheck, row: Record) -> str:
    if row["verdict"] != "fail" or not row.get("accepted_until"):
        return ""
    own = (each for each in check.check.accept if each.group == row["group_key"])
    reason = max(own, key=lambda each: each.until).reason
    state = "It is accepted until" if is_accepted(row) else "Its acceptance ended on"
    return f"{state} {row['accepted_until']}{f': {reason}' if reason else ''}".rstrip(".") + "."
