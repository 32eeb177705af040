"""The command's exit codes, other than 0."""

CHECK_FAILED, BAD_INPUT, DATABASE_FAILED, INTERRUPTED, TERMINATED = 1, 2, 3, 130, 143
