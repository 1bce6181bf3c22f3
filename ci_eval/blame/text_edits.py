"""The blocks of lines in which a request's text differs from the baseline's, and putting the old ones back."""

import functools
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ci_eval.blame.prompts import Place

Lines = tuple[str, ...]
# Two texts that are less alike than this are different texts, and not two versions of one.
ALIKE = 0.5
_SHORT = 2000


class Block(NamedTuple):
    """The lines from `start` to `end` stand where the baseline has `before`."""

    start: int
    end: int
    before: Lines


class TextChanges(NamedTuple):
    blocks: list[Block]
    # Something else differs too, which differed among the baseline's own trials, or has nothing to be compared with.
    has_more: bool


def changes(trials: Sequence[Collection[Lines]], new: Lines, *, is_same_text: bool) -> TextChanges:
    """Given the versions that each of the baseline's trials had. With `is_same_text`, they need not be alike."""
    if any(new in versions for versions in trials):
        return TextChanges([], has_more=False)
    nearest = (max(versions, key=lambda old: likeness(old, new)) for versions in trials if versions)
    found = [_blocks(old, new) for old in nearest if is_same_text or likeness(old, new) >= ALIKE]
    common = [block for block in found[0] if all(block in others for others in found)] if found else []
    return TextChanges(common, has_more=all(blocks != common for blocks in found))


@functools.lru_cache(maxsize=256)
def likeness(old: Lines, new: Lines) -> float:
    """The share that they have in common: of their lines, or in a short text of their words."""
    from rapidfuzz.distance import Indel

    if sum(map(len, old + new)) < _SHORT:
        return Indel.normalized_similarity(" ".join(old).split(), " ".join(new).split())
    return Indel.normalized_similarity([line for line in old if line.strip()], [line for line in new if line.strip()])


@functools.lru_cache(maxsize=256)
def _blocks(old: Lines, new: Lines) -> list[Block]:
    from rapidfuzz.distance import Indel

    blocks, old_end, new_end = [], 0, 0
    for old_start, new_start, size in Indel.opcodes(old, new).as_matching_blocks():
        if (old_end, new_end) != (old_start, new_start):
            blocks.append(Block(new_end, new_start, old[old_end:old_start]))
        old_end, new_end = old_start + size, new_start + size
    return blocks


def undo(places: Sequence[Place], blocks: Sequence[Block]) -> None:
    """The lines are numbered through all the places. Old lines go where the first of the new ones stood."""
    owned = [(place, line) for place, (holder, key, _) in enumerate(places) for line in holder[key].split("\n")]
    for start, end, before in sorted(blocks, reverse=True):
        place = owned[start if end > start else max(start - 1, 0)][0]
        owned[start:end] = [(place, line) for line in before]
    for number, (holder, key, within) in enumerate(places):
        holder[key] = "\n".join(line for place, line in owned if place == number)
        # Providers refuse a text that is empty.
        if not holder[key] and within is not None:
            within[:] = [each for each in within if each is not holder]
