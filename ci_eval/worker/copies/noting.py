"""An agent that notes the working directory as it is imported would go on working there, and not in a trial's copy."""

from __future__ import annotations

import os
import sys
from contextlib import suppress

from ci_eval.worker.leftovers import processes
from ci_eval.worker.own_code import is_own

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType


class DirectoryNotes:
    """While the block runs, it finds where the user's own code asks for that directory."""

    def __init__(self) -> None:
        self._notes: list[tuple[str, str]] = []

    def __enter__(self) -> None:
        self._original, os.getcwd = os.getcwd, self._getcwd

    def __exit__(self, *error: object) -> None:
        if os.getcwd == self._getcwd:
            os.getcwd = self._original

    def _getcwd(self) -> str:
        directory = self._original()
        frame: FrameType | None = sys._getframe(1)
        if frame and frame.f_code.co_name == "cwd":  # pathlib
            frame = frame.f_back
        if frame and is_own(frame.f_code.co_filename) and not frame.f_code.co_filename.startswith("<"):
            self._notes.append((directory, f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}"))
        return directory

    def first_place(self) -> str | None:
        """A directory that only went on the path of imports does no harm."""
        places = (place for noted, place in self._notes if not any(noted is entry for entry in sys.path))
        process = process_in(".")
        return next(places, None) or (process and f"it starts {process} there, which belongs in a `factory`")


def process_in(folder: str) -> str | None:
    """The name of one of ours that works there. It cannot be moved to another folder."""
    if not (processes.CAN_BE_FOLLOWED and processes.has_children()):
        return None
    for pid in processes.ids():
        with suppress(OSError):
            status = processes.Status(pid)
            is_ours = pid != os.getpid() and os.getpid() in (status.parent, status.session)
            is_here = is_ours and os.path.samefile(f"/proc/{pid}/cwd", folder)
            if is_here and "resource_tracker" not in processes.read(pid, "cmdline"):
                return status.name
    return None
