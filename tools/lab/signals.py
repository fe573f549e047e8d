"""Turns the signals that end a program into an exception, so that clean-up runs."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_shields = 0
_pending = False


def interrupt_on_signals() -> None:
    """From now on SIGTERM and SIGHUP raise KeyboardInterrupt, as Ctrl-C does."""
    for number in _ENDING:
        signal.signal(number, _interrupt)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Holds an interrupt back until the block ends. For the main thread.

    A signal mask would not do: children inherit it, and another thread may take the signal.
    """
    global _shields, _pending
    _shields += 1
    try:
        yield
    finally:
        _shields -= 1
        if _pending and not _shields:
            _pending = False
            raise KeyboardInterrupt


def _interrupt(_number: int, _frame: FrameType | None) -> None:
    global _pending
    if not _shields:
        raise KeyboardInterrupt
    _pending = True
