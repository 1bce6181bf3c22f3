"""Where in the repository an edit's text stands."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from ci_eval.blame.edits import LEFT_OUT, Neighbours
from ci_eval.model.edits import Edit
from ci_eval.system import revision

_SHORTEST = 4


class FileLine(NamedTuple):
    path: Path
    number: int


def place_of(edit: Edit, neighbours: Neighbours, skipped: Collection[Path]) -> FileLine | None:
    """None unless one place fits best. The `skipped` files, such as reports, only hold copies of prompts."""

    def lines_with(text: str, shift: int = 0) -> set[FileLine]:
        piece = _longest_piece(text)
        found = revision.lines_with(piece) if len(piece) >= _SHORTEST else []
        return {
            FileLine(path, number + shift)
            for path, number in found
            if path not in skipped and path.suffix != ".journal"
        }

    lines = edit.after.split("\n") if edit.after else []
    # Where the edit would start, by the line above it and by the line below.
    above, below = lines_with(neighbours.above, 1), lines_with(neighbours.below, -len(lines))
    first = next((index for index, line in enumerate(lines) if line.strip()), None)
    if first is None:
        return _only(above & below if neighbours.above and neighbours.below else above | below)
    own = lines_with(lines[first], -first)
    place = _only(own) or _only(own & (above | below))
    return place and place._replace(number=place.number + first)


def _longest_piece(line: str) -> str:
    """In code or JSON, a quote or a backslash would be escaped."""
    return max(map(str.strip, re.split(rf"""{LEFT_OUT}|["'\\\0]""", line)), key=len)[:200]


def _only(places: set[FileLine]) -> FileLine | None:
    return next(iter(places)) if len(places) == 1 else None
