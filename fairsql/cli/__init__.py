"""The command line."""

from __future__ import annotations

import gc
import os
import re
import signal
import sys
from collections.abc import Sequence

import click

from fairsql import addresses
from fairsql.cli import streams
from fairsql.cli.commands import fairsql
from fairsql.cli.exit_codes import BAD_INPUT, INTERRUPTED, TERMINATED, explained


def main(arguments: Sequence[str] | None = None) -> None:
    was_terminated = False

    def terminate(*_: object) -> None:
        """Treats SIGTERM as Ctrl-C, which cancels the query and removes temporary files."""
        nonlocal was_terminated
        was_terminated = True
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, terminate)
    # Imports and SQL trees make many objects and little garbage, so collecting often is wasted.
    gc.set_threshold(200_000)
    # Looking for plugins reads every installed package's metadata, and a plugin would see the spec.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    code = run(sys.argv[1:] if arguments is None else arguments)
    # Python would otherwise search all its objects for garbage several times as it exits.
    gc.freeze()
    sys.exit(TERMINATED if was_terminated else code)


def run(arguments: Sequence[str]) -> int:
    """Run a command and return its exit code. 1 only ever means that a check failed."""

    def tell(message: str) -> None:
        # An error may quote an argument, and that may be a URL in the wrong place.
        for argument in arguments:
            if url := re.fullmatch(r"(?:--[\w-]+=)?([\w+]+://.*)", argument, re.DOTALL):
                message = addresses.without_secrets(message, url[1])
        streams.tell(message)

    try:
        return int(fairsql.main(list(arguments), "fairsql", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        tell(error.format_message())
        return BAD_INPUT
    except click.ClickException as error:
        message = error.format_message()
        if "extra argument" in message and re.search("[@=]", message):
            # The shell may have cut a URL in two, at a space in its password.
            message = "there are too many arguments. Put quotes round one that holds a space."
        tell(f"error: {message}\nSee --help for the options.")
        return BAD_INPUT
    except (click.Abort, KeyboardInterrupt):
        tell("interrupted")
        return INTERRUPTED
    except Exception as error:
        if "--debug" in arguments:
            import traceback

            tell(traceback.format_exc() + (getattr(error, "sql", None) or ""))
        message, code = explained(error)
        tell(f"error: {message}")
        return code
