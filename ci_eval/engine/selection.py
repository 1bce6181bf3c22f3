"""Which cases to run."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from ci_eval.engine.tally import Tally
from ci_eval.errors import CannotGate
from ci_eval.text.wording import suggest


def select(tallies: Sequence[Tally], globs: Sequence[str], tags: Sequence[str], excluded: Sequence[str]) -> list[Tally]:
    chosen = [
        tally
        for tally in tallies
        if (not globs or any(tally.case.id == glob or fnmatchcase(tally.case.id, glob) for glob in globs))
        and (not tags or any(tag in tally.case.tags for tag in tags))
        and (not excluded or not any(tag in tally.case.tags for tag in excluded))
    ]
    if not chosen:
        known = sorted({tag for tally in tallies for tag in tally.case.tags})
        if unknown := [tag for tag in tags if tag not in known]:
            hint = f'No case has the tag "{unknown[0]}". ' + (suggest(unknown[0], known) if known else "")
        else:
            hint = suggest(globs[0], (tally.case.id for tally in tallies[:5000])) if globs else ""
        raise CannotGate(f"No case is selected. {hint}".strip())
    return chosen


def shard(tallies: Sequence[Tally], index: int, total: int) -> list[Tally]:
    """Every job computes the same split, each group going to the shard that has the fewest cases so far."""
    groups: dict[object, list[Tally]] = {}
    for tally in tallies:
        groups.setdefault(tally.case.rows or tally, []).append(tally)
    sizes, mine = [0] * total, []
    for group in groups.values():
        emptiest = sizes.index(min(sizes))
        sizes[emptiest] += len(group)
        if emptiest == index - 1:
            mine += group
    return mine
