"""Our own stdout and stderr."""

import io
import os
import sys
from typing import Any


class _Forgiving(io.FileIO):
    """A reader that went away, or a full disk, must cost neither a result nor the exit code."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def take_over() -> None:
    for name, descriptor in ("stdout", 1), ("stderr", 2):
        stream = getattr(sys, name)
        if stream is None:
            # It was closed. Otherwise the next file to be opened would take its place.
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        elif stream.isatty() and sys.platform == "win32":
            continue
        # A terminal knows its own encoding. What reads a pipe or a CI log expects UTF-8, whatever the locale.
        encoding = stream.encoding if stream and stream.isatty() else "utf-8"
        buffer = io.BufferedWriter(_Forgiving(descriptor, "w", closefd=False))
        setattr(sys, name, io.TextIOWrapper(buffer, encoding, "replace", line_buffering=True))
