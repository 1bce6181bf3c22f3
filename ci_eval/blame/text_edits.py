"""The blocks of lines in which a request's text differs from the baseline's, and putting the old ones back."""

import functools
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from ci_eval.blame.prompts import Place
from ci_eval.text.differing import differing

Lines = tuple[str, ...]
# Two texts that are less alike than this are different texts, and not two versions of one.
ALIKE = 0.5
_SHORT = 2000
# More changed lines in a row, or sentences in a line, are a rewrite, and stay one edit.
_MOST_APART = 8


class Block(NamedTuple):
    """The lines from `start` to `end` stand where the baseline has `before`."""

    start: int
    end: int
    before: Lines
    # If it is only some of the sentences of one line, their start and end. `before` then has the old sentences.
    part: tuple[int, int] | None = None

    def within(self, lines: Lines) -> tuple[str, str, str]:
        """Its new text, between what else stands on its line."""
        text = "\n".join(lines[self.start : self.end])
        if not self.part:
            return "", text, ""
        (start, end), pieces = self.part, sentences(text)
        return "".join(pieces[:start]), "".join(pieces[start:end]), "".join(pieces[end:])


def sentences(line: str) -> Lines:
    """Strings that are joined in code often lack the space between them."""
    return tuple(re.split(r"(?<=[.!?])(?= |[A-Z][a-z])", line))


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
    """As small as they can be, since a harmless edit often stands right beside the guilty one."""
    return [part for block in _differing(old, new) for part in _by_sentence(block, new)]


def _by_sentence(block: Block, new: Lines) -> list[Block]:
    """A prompt that is joined in code, or folded in YAML, is one long line."""
    after = new[block.start : block.end]
    if len(block.before) == len(after) == 1:
        parts = list(_differing(sentences(block.before[0]), sentences(after[0])))
        if 1 < len(parts) <= _MOST_APART:
            return [block._replace(before=("".join(each.before),), part=(each.start, each.end)) for each in parts]
    return [block]


def _differing(old: Lines, new: Lines) -> Iterator[Block]:
    for removed, added in differing(old, new):
        yield from _apart(Block(added.start, added.stop, old[removed]), new)


def _apart(block: Block, new: Lines) -> Iterator[Block]:
    """Each line that was reworded is a block of its own."""
    start, end, before, _ = block
    is_small = max(end - start, len(before)) <= _MOST_APART
    pairs = ((n, o) for n in range(start, end) for o in range(len(before))) if is_small else ()
    alike, n, o = max(((likeness((before[o],), (new[n],)), n, o) for n, o in pairs), default=(0, 0, 0))
    if alike >= ALIKE:
        yield from _apart(Block(start, n, before[:o]), new)
        yield Block(n, n + 1, (before[o],))
        yield from _apart(Block(n + 1, end, before[o + 1 :]), new)
    elif before or end > start:
        yield block


def undo(places: Sequence[Place], blocks: Sequence[Block]) -> None:
    """The lines are numbered through all the places. Old lines go where the first of the new ones stood."""
    owned = [(place, line) for place, (holder, key, _) in enumerate(places) for line in holder[key].split("\n")]
    for block in sorted(blocks, key=lambda block: (block.start, block.end, block.part), reverse=True):
        start, end, before, part = block
        place = owned[start if end > start else max(start - 1, 0)][0]
        if part:
            left, _, right = block.within(tuple(line for _, line in owned))
            before = (left + before[0] + right,)
        owned[start:end] = [(place, line) for line in before]
    for number, (holder, key, within) in enumerate(places):
        holder[key] = "\n".join(line for place, line in owned if place == number)
        # Providers refuse a text that is empty.
        if not holder[key] and within is not None:
            within[:] = [each for each in within if each is not holder]
