"""Where in the repository an edit's text stands."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from ci_eval.blame.edits import LEFT_OUT, Neighbours
from ci_eval.blame.text_edits import sentences
from ci_eval.model.edits import Edit
from ci_eval.system import revision
from ci_eval.text.wording import shared_start

# In code or JSON, a quote or a backslash would be escaped.
_NOT_AS_WRITTEN = rf"""{LEFT_OUT}|["'\\\0]"""
_SHORTEST, _LONGEST = 4, 200
# A part of a line must be longer than a whole one, or it could stand anywhere by chance.
_SHORT, _LONG = 16, 40


class FileLine(NamedTuple):
    path: Path
    number: int


def place_of(edit: Edit, neighbours: Neighbours, skipped: Collection[Path]) -> FileLine | None:
    """None unless one place fits best. The `skipped` files, such as reports, only hold copies of prompts."""
    # A log that git does not track may hold the whole prompt, and so fit better than its source.
    return _place(edit, neighbours, skipped, is_tracked=True) or _place(edit, neighbours, skipped, is_tracked=False)


def _place(edit: Edit, neighbours: Neighbours, skipped: Collection[Path], *, is_tracked: bool) -> FileLine | None:
    def lines_with(piece: str, shift: int = 0) -> set[FileLine]:
        if len(piece) < _SHORTEST or "\0" in piece:
            return set()
        return {
            FileLine(path, number + shift)
            for path, number in revision.lines_with(piece, is_tracked=is_tracked)
            if path not in skipped and path.suffix != ".journal"
        }

    before, after = (neighbours.left + text + neighbours.right for text in (edit.before, edit.after))
    lines = after.split("\n") if after else []
    # Where the edit would start, by the line above it and by the line below.
    above = lines_with(_longest_piece(neighbours.above), 1)
    below = lines_with(_longest_piece(neighbours.below), -len(lines))
    old_lines = before.split("\n")
    # A description is one edit, of which most lines may be as they were.
    same = min(shared_start(old_lines, lines), len(lines) - 1)
    first = next((index for index, line in enumerate(lines) if index >= same and line.strip()), None)
    if first is None:
        return _only(above & below if neighbours.above and neighbours.below else above | below)
    line = lines[first]
    start, end = _first_change("".join(old_lines[first : first + 1]), line)
    own = next(filter(None, (lines_with(piece, -first) for piece in _pieces_around(line, start, end))), set[FileLine]())
    if not own and not edit.after and neighbours.left:
        # A sentence that had a line to itself in the file.
        return _only(lines_with(neighbours.left[-_SHORT:].strip(), 1) & lines_with(neighbours.right[:_SHORT].strip()))
    place = _only(own) or _only(own & (above | below))
    return place and place._replace(number=place.number + first)


def _first_change(old: str, new: str) -> tuple[int, int]:
    """The start and end of the first new word, or else of the two words that a removal has brought together."""
    words, old_words = (re.findall(r"\s*(?:\w+|\S)", line) for line in (new, old))
    same = shared_start(old_words, words)
    is_removal = same + shared_start(old_words[same:][::-1], words[same:][::-1]) == len(words)
    start, end = (len("".join(words[:number])) for number in (max(same - is_removal, 0), same + 1))
    return end - len(new[start:end].lstrip()), end


def _pieces_around(line: str, start: int, end: int) -> Iterator[str]:
    """Ever shorter ones, since a framework or the code may have joined the line from several places."""
    if len(line) <= _LONGEST:
        yield line.strip()
    sentence = len(sentences(line[: start + 1])[-1]) - 1, len(sentences(line[end - 1 :])[0]) - 1
    for left, right in (_LONG, _LONG), sentence, (0, _LONG), (_LONG, 0), (0, _SHORT), (_SHORT, 0):
        if len(piece := line[max(start - left, 0) : end + right].strip()) >= _SHORT:
            yield piece
    if re.search(_NOT_AS_WRITTEN, piece := line[max(start - _LONG, 0) : end + _LONG]):
        yield _longest_piece(piece)


def _longest_piece(line: str) -> str:
    return max(map(str.strip, re.split(_NOT_AS_WRITTEN, line)), key=len)[:_LONGEST]


def _only(places: set[FileLine]) -> FileLine | None:
    return next(iter(places)) if len(places) == 1 else None
