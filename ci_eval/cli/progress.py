"""Progress while trials run: a bar on a terminal, and a plain line now and then anywhere else."""

import sys
import time
from typing import Any

import click

_QUIET_SECONDS, _LINE_SECONDS = 0.3, 10


class Progress:
    def __init__(self, *, is_quiet: bool = False) -> None:
        self._is_terminal = sys.stderr.isatty()
        self._due = time.monotonic() + (_QUIET_SECONDS if self._is_terminal else _LINE_SECONDS)
        if is_quiet:
            self._due = float("inf")
        self._bar: Any = None

    def __call__(self, finished: int, remaining: int) -> None:
        if time.monotonic() < self._due:
            return
        if self._is_terminal:
            self._bar = self._bar or click.progressbar(length=1, label="Trials", show_pos=True, file=sys.stderr)
            self._bar.length = max(finished + remaining, 1)
            self._bar.update(finished - self._bar.pos)
            self._bar.render_progress()
        else:
            click.echo(f"{finished:,} of {finished + remaining:,} trials finished", err=True)
            self._due = time.monotonic() + _LINE_SECONDS

    def clear(self) -> None:
        if self._bar:
            # Erase the line, and show the cursor that the bar hid.
            click.echo("\r\033[K\033[?25h", nl=False, err=True)
