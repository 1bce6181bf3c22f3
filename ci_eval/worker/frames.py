"""Where an error came from, in the user's own code."""

from __future__ import annotations

import os
import traceback

from ci_eval.worker.leftovers import stacks

_MOST = 8


def users_frames(error: BaseException) -> str:
    steps = list(traceback.walk_tb(error.__traceback__))
    while isinstance(members := getattr(error, "exceptions", None), tuple) and members:
        error = members[0]
        steps += traceback.walk_tb(error.__traceback__)
    frames = traceback.StackSummary.extract([step for step in steps if stacks.is_users(step[0])][-_MOST:])
    return "".join(traceback.format_list([(relative(f.filename), f.lineno or 0, f.name, f.line) for f in frames]))


def print_frames(error: BaseException) -> None:
    """Into the log, and with those of libraries, where a failed import often has its cause."""
    ours = os.path.dirname(__file__), "<frozen"
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(ours)]
    os.write(2, "".join(traceback.format_list(frames[-_MOST:])).encode(errors="backslashreplace"))


def relative(path: str) -> str:
    try:
        return os.path.relpath(path) if os.path.isabs(path) else path
    except (ValueError, OSError):  # It is on another drive, or the working directory is gone.
        return path
