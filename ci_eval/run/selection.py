"""Which cases to run."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from ci_eval.errors import RunError
from ci_eval.manifest.fingerprints import digest_of
from ci_eval.run.tally import Tally
from ci_eval.text.wording import quote, suggest


def select(tallies: Sequence[Tally], globs: Sequence[str], tags: Sequence[str], excluded: Sequence[str]) -> list[Tally]:
    _require_matches(tallies, globs, tags)
    chosen = [
        tally
        for tally in tallies
        if (not globs or any(_matches(tally, glob) for glob in globs))
        and (not tags or any(tag in tally.case.tags for tag in tags))
        and (not excluded or not any(tag in tally.case.tags for tag in excluded))
    ]
    if not chosen:
        raise RunError("No case is selected: none meets all of --filter, --tag and --exclude-tag.")
    return chosen


def among(tallies: Sequence[Tally], ids: frozenset[str]) -> list[Tally]:
    if chosen := [tally for tally in tallies if tally.case.id in ids]:
        return chosen
    raise RunError("No case is selected: none of those that blocked in the --failed report is among them.")


def _matches(tally: Tally, glob: str) -> bool:
    return tally.case.id == glob or fnmatchcase(tally.case.id, glob)


def _require_matches(tallies: Sequence[Tally], globs: Sequence[str], tags: Sequence[str]) -> None:
    """A slip in one of several would leave its cases unchecked, and the run green."""
    for glob in globs:
        if not any(_matches(tally, glob) for tally in tallies):
            hint = suggest(glob, (tally.case.id for tally in tallies[:5000]))
            raise RunError(f"No case is selected by --filter {quote(glob)}. {hint}")
    known = sorted({tag for tally in tallies for tag in tally.case.tags}) if tags else []
    for tag in tags:
        if tag not in known:
            raise RunError(f"No case has the tag {quote(tag)}. {suggest(tag, known) if known else ''}".strip())


def digest(tallies: Sequence[Tally]) -> str:
    """Shards fit together only if they were cut from the same list."""
    return digest_of([(tally.case.id, tally.case.rows is not None) for tally in tallies])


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
