"""Cancels a running statement on its server, at Ctrl-C, SIGTERM or its timeout."""

from __future__ import annotations

import os
import selectors
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from fairsql.errors import DatabaseError, FairsqlError
from fairsql.values import number_text

_SECONDS_BETWEEN_CANCELS = 0.2


class _Watchdog(threading.Thread):
    """A thread that cancels the statement on a signal or at the timeout.

    Python runs no signal handler while a driver's C code holds the main thread. It does write the
    signal's number to the wake-up socket, so this thread waits on that socket.
    """

    def __init__(self, cancel: Callable[[], object], timeout: float | None) -> None:
        super().__init__(daemon=True)
        self._cancel, self._deadline = cancel, timeout and time.monotonic() + timeout
        self._inbox, self.mailbox = socket.socketpair()
        self.mailbox.setblocking(False)
        # The previous wake-up descriptor, such as asyncio's, to which signals are passed on.
        self.forward_to = -1
        self.expired = False
        # Why no cancel has gone through, if one was tried.
        self.failure: Exception | None = None
        self._has_cancelled = False

    def run(self) -> None:
        interrupted = False
        with self._inbox:
            while True:
                wait = max(self._deadline - time.monotonic(), 0) if self._deadline else None
                if interrupted or self.expired:
                    # Repeated, since a cancel that arrives before the statement starts is lost.
                    self._try_to_cancel()
                    wait = _SECONDS_BETWEEN_CANCELS
                if not self._readable(wait):
                    self.expired = not interrupted
                elif signals := self._inbox.recv(64):
                    interrupted |= signal.SIGINT in signals or signal.SIGTERM in signals
                    with suppress(OSError):
                        os.write(self.forward_to, signals)
                else:
                    return

    def _readable(self, wait: float | None) -> bool:
        with selectors.DefaultSelector() as selector:
            selector.register(self._inbox, selectors.EVENT_READ)
            return bool(selector.select(wait))

    def _try_to_cancel(self) -> None:
        try:
            self._cancel()
        except Exception as error:
            self.failure = None if self._has_cancelled else error
        else:
            self.failure, self._has_cancelled = None, True


@contextmanager
def stoppable(cancel: Callable[[], object], timeout: float | None, sql: str) -> Iterator[None]:
    watchdog = _Watchdog(cancel, timeout)
    with ExitStack() as stack:
        watchdog.start()
        stack.callback(watchdog.join)
        stack.callback(watchdog.mailbox.close)
        if threading.current_thread() is threading.main_thread():
            watchdog.forward_to = signal.set_wakeup_fd(watchdog.mailbox.fileno())
            stack.callback(signal.set_wakeup_fd, watchdog.forward_to)
        try:
            yield
        except Exception as error:
            if timeout and watchdog.expired:
                raise DatabaseError(
                    f"the statement was cancelled at the timeout of {number_text(timeout)} "
                    "seconds. Raise --timeout, or read fewer rows with --where or --since.",
                    sql,
                ) from error
            raise
    if timeout and watchdog.expired and isinstance(watchdog.failure, FairsqlError):
        raise DatabaseError(
            f"the statement ran past the timeout of {number_text(timeout)} seconds, and could "
            f"not be cancelled. {watchdog.failure}",
            sql,
        )
