"""Ctrl-C and its kin, which end a run and keep what it has finished."""

import signal
from collections.abc import Callable
from typing import Any

from ci_eval.errors import Interrupted

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def interrupt_once(note: Callable[[Interrupted], None] = lambda interruption: None) -> None:
    """The first of them raises Interrupted."""

    def interrupt(number: int, frame: Any) -> None:
        ignore()
        note(interruption := Interrupted(number))
        raise interruption

    for number in _SIGNALS:
        # Under nohup, a hang-up is meant to change nothing.
        if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, interrupt)


def ignore() -> None:
    """From here on there are only results to write, and a second Ctrl-C must not lose them."""
    for number in _SIGNALS:
        signal.signal(number, lambda *ignored: None)
