"""The command line, and the one mapping from errors to exit codes."""

from __future__ import annotations

import sys
from collections.abc import Sequence

import click

from fairsql.cli import streams
from fairsql.cli.commands import fairsql
from fairsql.errors import DatabaseError, FairsqlError

BAD_INPUT, DATABASE_FAILED, INTERRUPTED = 2, 3, 130


def main(arguments: Sequence[str] | None = None) -> None:
    sys.exit(run(sys.argv[1:] if arguments is None else arguments))


def run(arguments: Sequence[str]) -> int:
    """Run a command and return its exit code. 1 only ever means that a check failed."""
    try:
        return int(fairsql.main(list(arguments), "fairsql", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        streams.tell(error.format_message())
        return BAD_INPUT
    except click.ClickException as error:
        streams.tell(f"error: {error.format_message()}\nSee --help for the options.")
        return BAD_INPUT
    except (click.Abort, KeyboardInterrupt):
        streams.tell("interrupted")
        return INTERRUPTED
    except Exception as error:
        if "--debug" in arguments:
            import traceback

            streams.tell(traceback.format_exc() + (getattr(error, "sql", None) or ""))
        if isinstance(error, FairsqlError):
            streams.tell(f"error: {error}")
            return DATABASE_FAILED if isinstance(error, DatabaseError) else BAD_INPUT
        streams.tell(
            f"error: fairsql failed unexpectedly: {type(error).__name__}: {error}\n"
            "Run again with --debug, and report what it prints."
        )
        return DATABASE_FAILED
