"""Where two lists of lines differ."""

from collections.abc import Iterator, Sequence


def differing(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[slice, slice]]:
    """Each run of old lines, with the new ones that stand in its place. With many edits, difflib is quadratic."""
    from rapidfuzz.distance import Indel

    old_end, new_end = 0, 0
    for old_start, new_start, size in Indel.opcodes(old, new).as_matching_blocks():
        if (old_end, new_end) != (old_start, new_start):
            yield slice(old_end, old_start), slice(new_end, new_start)
        old_end, new_end = old_start + size, new_start + size
