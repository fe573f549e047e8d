"""The lab's one error, and waiting for a condition with a deadline."""

import time
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")


class LabError(Exception):
    """Something in the lab failed. The message says what, and what to do where that is known."""


def wait_until(
    condition: Callable[[], Result | None], what: str | Callable[[], str], seconds: float = 20
) -> Result:
    """Polls until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    pause = 0.002
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise LabError(f"waited {seconds:g} s for {what() if callable(what) else what}")
        time.sleep(pause)
        pause = min(2 * pause, 0.05)
    return result
