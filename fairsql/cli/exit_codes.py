"""The command's exit codes other than 0, and the one mapping from errors to them."""

from fairsql.errors import DatabaseError, FairsqlError

CHECK_FAILED, BAD_INPUT, DATABASE_FAILED, INTERRUPTED, TERMINATED = 1, 2, 3, 130, 143


def explained(error: Exception) -> tuple[str, int]:
    """What to tell the user, and the exit code."""
    if isinstance(error, FairsqlError):
        return str(error), DATABASE_FAILED if isinstance(error, DatabaseError) else BAD_INPUT
    message = f"fairsql failed unexpectedly: {type(error).__name__}: {error}\n"
    return message + "Run again with --debug, and report what it prints.", DATABASE_FAILED
