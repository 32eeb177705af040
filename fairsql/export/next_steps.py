"""What whoever runs a check can do about a row that offends."""

from __future__ import annotations

from fairsql.plan import reasons
from fairsql.spec import expectations

OF_EXPECTATIONS = {
    expectations.AGE: (
        "Restart whatever loads the source or stores its history. If the source has ended for "
        "good, give until, or max_age: none."
    ),
    expectations.ROWS: "Load the missing rows, or lower min_rows.",
    expectations.MISSING_SHARE: "Mend the join or the load that supplies the groups.",
    expectations.LABELLED_SHARE: "Load the labels, or wait for them with label_delay.",
    expectations.REPEATS: "Mend the join or the load that repeats them.",
}
OF_FAIL = "Close the gap, or let it stand for a while with {accept}."
OF_INCONCLUSIVE = "Give it more rows, as with a longer window, or let it stand with {accept}."
# By the start of an undefined row's reason. The first that fits is used.
OF_UNDEFINED = {
    f"{reasons.LOST}: {reasons.LOST_TIMES}": (
        "Restore the times. If those rows are old, leave them out with where."
    ),
    f"{reasons.LOST}: {reasons.LOST_VALUES} labels": (
        "Restore the labels, or wait for them with label_delay. If they have ended, add {accept}."
    ),
    reasons.LOST: "Mend the load. If it has gone for good, add {accept}.",
    reasons.INVALID: "Mend the values, which fairsql audit names.",
    reasons.BEHIND: "Restore the source's rows, or take what it has now by restating.",
    "": "Mend the source, or change the spec so that the check has something to judge.",
}
