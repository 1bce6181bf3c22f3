"""The user's terminal, while an agent has the use of it."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def lent() -> Iterator[None]:
    """A debugger that is ended at its prompt leaves the terminal with no echo, so its settings are put back."""
    if sys.platform == "win32" or not os.isatty(0):
        yield
        return
    import termios

    settings = termios.tcgetattr(0)
    try:
        yield
    finally:
        with suppress(termios.error):  # It has hung up.
            termios.tcsetattr(0, termios.TCSANOW, settings)
