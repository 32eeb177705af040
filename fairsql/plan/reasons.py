"""Values of `reason` that the SQL writes, and that a page, a note or a later step looks for."""

INVALID = "invalid values in this group or its reference"
BEHIND = "out of date, as the source has lost some of what is stored"
HIDDEN = "hidden by suppress_below"
NO_CHANGE = "no change shown"
STRADDLES = "the interval straddles a limit"
MANY_GROUPS = "the gap could be chance among so many groups"
MANY_PERIODS = "the gap could be chance, in a check that runs every period"
FEW_EVENTS = "the gap could be chance with so few events"
ASSUMPTION = "assumes that the group and what predicts it do not push the rate in opposite ways"
HARDLY_VARY = "the probabilities hardly vary, so they can't tell the group from its reference"
OLD_SUMS = "a period was stored without the sums that tell the other groups apart"
ONE_GROUP = "only one group, so there is nothing to compare"
NO_MEMBERS = "no row belongs to this group"
NO_PAIRS = "no case has a value both for this group and for the reference"
COULD_HIDE = "the cases and rows that lack a value could hide a gap beyond the tolerance"
# In `checks`: the start of the reason for what a check used to judge, and some of its endings.
LOST = "no longer judged"
LOST_ROWS = "the rows have vanished, or all but a few"
LOST_GROUP = "the rows have vanished, and many more than usual lack a group"
LOST_TIMES = "many of the rows have no time"
LOST_VALUES = "the rows have lost their"
# In `impact`.
PASSED_OVER = "too small to be the comparator (min_group_size)"
UNKNOWN = "its group is not known"
COMPARATOR = "it is the comparator"
# In `frontier`.
UNBOUNDED_RATIO = "one of the two rates is 0, so their ratio has no bound"
SMALL_GROUPS_LEFT_OUT = "small groups that fail under no choice are left out"
# These follow the percentage of a side that a comparison covers. The second goes on with the parts
# that two groups share.
FEW_COMPARED = "% of one side"
FEW_SHARED = f"{FEW_COMPARED} is in"
