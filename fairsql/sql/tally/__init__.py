"""From the source's rows to the tally, in one scan."""
