"""Ending all that a process has started, even what has left its group and lost its parent.

It is also the script that runs after ci-eval has been killed, with the `ID:MARK` of each process that was under way.
"""

import sys
from collections.abc import Collection
from contextlib import suppress

import psutil

# One may start another while it is being looked for.
_ROUNDS = 3


def end_descendants(parents: Collection[int], marks: Collection[str]) -> None:
    ended = set(parents)
    for _ in range(_ROUNDS):
        found = [other for other in psutil.process_iter() if _has_mark(other, marks)]
        for parent in parents:
            with suppress(psutil.Error):
                found += psutil.Process(parent).children(recursive=True)
        if not (found := [other for other in found if other.pid not in ended]):
            return
        for other in found:
            ended.add(other.pid)
            with suppress(psutil.Error):
                other.kill()


def _has_mark(process: psutil.Process, marks: Collection[str]) -> bool:
    """A mark is the value of a variable, which descendants inherit."""
    try:
        return any(value in marks for value in process.environ().values())
    except (psutil.Error, OSError):
        return False


if __name__ == "__main__":
    groups = {int(group): mark for group, _, mark in (word.partition(":") for word in sys.argv[1:])}
    end_descendants(groups, set(groups.values()))
