"""A slow decline: whether the cases pass less often than on an earlier baseline."""

from collections.abc import Collection, Mapping, Sequence
from heapq import nlargest

from ci_eval.model.report import Recorded, Slide
from ci_eval.verdicts.statistics import chance_of_fall

# The number of a baseline, and the passes and trials that a case had from that one on. The last is the newest.
Past = list[tuple[int, int, int]]
_Counts = tuple[int, int, int, int]

MOST_KEPT = 8
# For each earlier baseline. Set by simulation, so that all of them together name a steady agent in under 1% of merges.
_LEVEL = 0.0007
_WORST = 5
_MOST_TRIALS = 10_000


def with_next(baselines: Sequence[Recorded], commit: str | None) -> list[Recorded]:
    """The first is always kept, and the others lie further apart the older they are."""
    now = Recorded(baselines[-1].number + 1 if baselines else 0, commit)
    kept = [*baselines, now]

    def gap_without(index: int) -> float:
        return (kept[index + 1].number - kept[index - 1].number) / max(now.number - kept[index].number, 1)

    while len(kept) > MOST_KEPT:
        del kept[min(range(1, len(kept) - 2), key=gap_without)]
    return kept


def extended(past: Past, baselines: Sequence[Recorded], passes: int, trials: int, *, is_reused: bool) -> Past:
    """With what the case showed in the last of `baselines`, and without what none of them needs."""
    if trials and not (is_reused and past and past[-1][1:] == (passes, trials)):
        past = [*past, (baselines[-1].number, passes, trials)]
    return sorted({entry for baseline in baselines if (entry := _at(past, baseline))})


def _at(past: Past, baseline: Recorded) -> tuple[int, int, int] | None:
    return next((entry for entry in reversed(past) if entry[0] <= baseline.number), None)


def find(pasts: Mapping[str, Past], baselines: Sequence[Recorded], *, is_shard: bool = False) -> Slide | None:
    """The fall from the latest baseline that was better by more than noise: it leaves the fewest commits in doubt."""
    # Each shard asks, but mostly of the same trials, so their false alarms do not add up.
    level = _LEVEL / 2 if is_shard else _LEVEL
    better = (each for each in reversed(baselines[:-1]) if _has_fallen(_drawn_again(pasts, each).values(), level))
    if not (start := next(better, None)):
        return None
    falls = {id: _fall(counts) for id, counts in _drawn_again(pasts, start).items()}
    cases = sum(_at(past, start) is not None for past in pasts.values())
    worst = [id for id in nlargest(_WORST, falls, key=falls.__getitem__) if falls[id] > 0]
    return Slide(start.commit, baselines[-1].number - start.number, cases, sum(falls.values()) / cases, worst)


def _fall(counts: _Counts) -> float:
    passes_then, trials_then, passes, trials = counts
    return passes_then / trials_then - passes / trials


def _has_fallen(counts: Collection[_Counts], level: float) -> bool:
    return sum(map(_fall, counts)) > 0 and chance_of_fall(counts) <= level


def _drawn_again(pasts: Mapping[str, Past], since: Recorded) -> dict[str, _Counts]:
    """A case whose trials were only reused has one draw, and so says nothing about a change."""
    entries = ((id, _at(past, since), past[-1]) for id, past in pasts.items() if past)
    return {
        id: (*then[1:], *now[1:])
        for id, then, now in entries
        if then and then != now and all(map(_is_sound, (then, now)))
    }


def _is_sound(entry: tuple[int, int, int]) -> bool:
    """It was read from a file."""
    _, passes, trials = entry
    return passes <= trials and 0 < trials <= _MOST_TRIALS
