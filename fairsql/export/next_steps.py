"""What whoever runs a check can do about a row that offends."""

from __future__ import annotations

from fairsql.plan import reasons
from fairsql.spec import expectations

OF_EXPECTATIONS = {
    expectations.AGE: (
        "Restart whatever loads the source or stores its history. If the source has ended for "
        "good, set until, or set max_age: none."
    ),
    expectations.ROWS: "Load the missing rows, or lower min_rows.",
    expectations.MISSING_SHARE: "Fix the join or the load that supplies the groups.",
    expectations.LABELLED_SHARE: "Load the labels, or wait for them with label_delay.",
    expectations.REPEATS: "Fix the join or the load that repeats the rows.",
}
OF_FAIL = "Close the gap, or let it stand for a while with {accept}."
OF_INCONCLUSIVE = (
    "Give the check more rows, as with a longer window, or let it stand with {accept}."
)
OF_FEW_COMPARED = (
    "Supply the values that are missing, or leave out the rows that can't be compared, or let it "
    "stand with {accept}."
)
OF_UNCERTAIN_GROUPS = (
    "Give the check more rows, or probabilities that tell the groups apart better, or let it stand "
    "with {accept}."
)
OF_LISTED_GROUPS = {
    reasons.NO_MEMBERS: "Fix the group's column, take it out of the spec, or add {accept}.",
    reasons.OLD_SUMS: "Scan that period again, or leave it out of the window and the baseline.",
}
# By the start of an undefined row's reason. The first that fits is used.
OF_UNDEFINED = {
    f"{reasons.LOST}: {reasons.LOST_TIMES}": (
        "Restore the times. If those rows are old, leave them out with where."
    ),
    f"{reasons.LOST}: {reasons.LOST_VALUES} labels": (
        "Restore the labels, or wait for them with label_delay. If they have ended, add {accept}."
    ),
    reasons.LOST: "Fix the data load. If the data has gone for good, add {accept}.",
    **OF_LISTED_GROUPS,
    reasons.NO_PAIRS: (
        "Give each case's rows one id, and a value for every group. If the attribute is the same "
        "in all of a case's rows, give it as per, and not as by."
    ),
    reasons.INVALID: "Correct the invalid values, which fairsql audit lists.",
    reasons.BEHIND: (
        "Restore the source's rows, or restate the history to store the rows that it has now."
    ),
    "": "Fix the source, or change the spec so that the check has something to judge.",
}
