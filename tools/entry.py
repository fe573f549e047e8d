"""How a tool ends: with its lab taken down, and a message in place of a traceback."""

import sys
from collections.abc import Callable
from typing import NoReturn

from tools.lab.errors import LabError
from tools.lab.signals import interrupt_on_signals


def run_tool(name: str, main: Callable[[], None]) -> NoReturn:
    interrupt_on_signals()
    try:
        main()
    except LabError as error:
        sys.exit(f"{name}: {error}")
    except KeyboardInterrupt:
        print(f"{name}: interrupted", file=sys.stderr)
        sys.exit(130)
    sys.exit(0)
