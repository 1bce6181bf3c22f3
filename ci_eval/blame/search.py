"""Finding by experiment the edits that make one case fail. docs/reference/benchmarks.md has the error rates."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from math import comb
from typing import NamedTuple

from ci_eval.model.edits import Counts, Edit

# The edits that a trial keeps. All others are undone.
Kept = frozenset[Edit]
# Plays a trial for each, and says which passed, or None of one that shows nothing. It raises an error if it may not.
Play = Callable[[Sequence[Kept]], list[bool | None]]

_MOST_EDITS_FOR_PAIRS = 40
# How sure the search must be. An edit is confirmed afterwards, and the other two suspects are not.
_SURE_OF_EDIT, _SURE_OF_NONE = 0.8, 0.995
_FEWEST, _MOST = 5, 16
# The confirmation ends at or below the first p-value, and gives up at or above the second. Set by simulation.
_CONFIRMED, _HOPELESS = 0.004, 0.35
_SURE_ODDS = 30


class Suspect(NamedTuple):
    """The edits that a trial must keep in order to fail: all of them or, with `is_either`, any one."""

    edits: Kept
    is_either: bool = False

    def breaks(self, kept: Kept) -> bool:
        return not self.edits.isdisjoint(kept) if self.is_either else self.edits <= kept

    def sides(self, every: Kept) -> tuple[list[Kept], list[Kept]]:
        """The trials that must fail, and those that must pass, if it is guilty.

        Those that pass keep all the other edits. So a line that only moved, and is missed by itself, is not accused.
        """
        without_one = [every - {edit} for edit in self.edits]
        return (without_one, [every - self.edits]) if self.is_either else ([self.edits], without_one)


ELSEWHERE = Suspect(frozenset())
# No trial is made to fail: the case was only unlucky.
BAD_LUCK = Suspect(frozenset(), is_either=True)


class Rates(NamedTuple):
    """How often the case passes without its cause, and with it."""

    sound: float
    broken: float

    @classmethod
    def of(cls, before: Counts, now: Counts) -> "Rates":
        """By Laplace's rule, and far enough apart that a trial tells them apart."""
        sound, broken = ((counts.passes + 1) / (counts.trials + 2) for counts in (before, now))
        return cls(max(sound, 0.6), min(broken, 0.4))

    def chance(self, passed: bool, *, is_broken: bool) -> float:
        rate = self.broken if is_broken else self.sound
        return rate if passed else 1 - rate


class Finding(NamedTuple):
    suspect: Suspect
    with_edits: Counts = Counts(0, 0)
    without_edits: Counts = Counts(0, 0)


def search(edits: Sequence[Edit], rates: Rates, play: Play) -> Finding:
    """Halving that allows for noise (Horstein, 1963): each trial splits the belief in the suspects, and updates it."""
    belief = _first_belief(edits)

    def played(trials: Sequence[Kept]) -> list[bool | None]:
        results = play(trials)
        for kept, passed in zip(trials, results, strict=True):
            for suspect in belief:
                belief[suspect] *= rates.chance(passed is not False, is_broken=suspect.breaks(kept))
        return results

    has_passed = False
    while True:
        suspect = max(belief, key=belief.__getitem__)
        share = belief[suspect] / sum(belief.values())
        if not suspect.edits:
            if share >= _SURE_OF_NONE:
                return Finding(suspect)
        elif share >= _SURE_OF_EDIT:
            if finding := _confirmed(suspect, frozenset(edits), played):
                return finding
            # Trying it again until it came out so would accuse the innocent.
            del belief[suspect]
            continue
        has_passed |= played([_best_split(edits, belief) if has_passed else frozenset()])[0] is not False


def _first_belief(edits: Sequence[Edit]) -> dict[Suspect, float]:
    pairs = list(combinations(edits, 2)) if len(edits) <= _MOST_EDITS_FOR_PAIRS else []
    return {
        ELSEWHERE: 0.2,
        BAD_LUCK: 0.05,
        **{Suspect(frozenset({edit})): 0.6 / len(edits) for edit in edits},
        **{Suspect(frozenset(pair)): 0.1 / len(pairs) for pair in pairs},
        **{Suspect(frozenset(pair), is_either=True): 0.05 / len(pairs) for pair in pairs},
    }


def _best_split(edits: Sequence[Edit], belief: dict[Suspect, float]) -> Kept:
    half, suspicion = sum(belief.values()) / 2, dict.fromkeys(edits, 0.0)
    for suspect, weight in belief.items():
        for edit in suspect.edits:
            suspicion[edit] += weight
    ranked = sorted(edits, key=suspicion.__getitem__)
    splits = (frozenset(part) for cut in _cuts(len(ranked)) for part in (ranked[:cut], ranked[cut:]))
    return min(splits, key=lambda kept: abs(half - sum(belief[each] for each in belief if each.breaks(kept))))


def _cuts(length: int) -> Iterator[int]:
    """Every place among the most suspect edits, and some among the others."""
    return (cut for cut in range(length + 1) if length - cut <= 20 or cut % (length // 20) == 0)


def _confirmed(suspect: Suspect, every: Kept, play: Play) -> Finding | None:
    """On fresh trials, and by the sides that show it least, so that each of two edits is shown to matter."""
    harmed, spared = suspect.sides(every)
    passes, trials = dict.fromkeys([*harmed, *spared], 0), 0
    while trials < _MOST:
        more = 1 if trials else _FEWEST
        sides, trials = [*passes] * more, trials + more
        for side, passed in zip(sides, play(sides), strict=True):
            # A trial that shows nothing counts in the suspect's favour.
            passes[side] += side in harmed if passed is None else passed
        with_edits, without = max(passes[side] for side in harmed), min(passes[side] for side in spared)
        chance = _chance_of(with_edits, without, trials)
        if chance <= _CONFIRMED:
            return Finding(suspect, Counts(with_edits, trials), Counts(without, trials))
        if chance >= _HOPELESS:
            break
    return None


def _chance_of(fewer: int, more: int, trials: int) -> float:
    """Of so few passes on the first side, if the sides are alike: Fisher's exact test, one-sided."""
    total = fewer + more
    return sum(comb(trials, k) * comb(trials, total - k) for k in range(fewer + 1)) / comb(2 * trials, total)


def also_broke(suspect: Suspect, every: Kept, rates: Rates, failures: int, play: Play) -> bool:
    """Whether what broke another case broke this one, which may just be flaky. It has had these `failures` in a row."""

    def comes_out(kept: Kept, *, is_broken: bool, known: int = 0) -> bool:
        """A sequential test (Wald, 1945)."""

        def evidence(passed: bool) -> float:
            return rates.chance(passed, is_broken=is_broken) / rates.chance(passed, is_broken=not is_broken)

        odds = evidence(False) ** min(known, _MOST)
        while 1 / _SURE_ODDS < odds < _SURE_ODDS:
            passed = play([kept])[0]
            odds *= evidence(is_broken if passed is None else passed)
        return odds > 1

    harmed, spared = suspect.sides(every)
    known = 0 if suspect.is_either else failures
    passes_without = all(comes_out(kept, is_broken=False) for kept in spared)
    return passes_without and all(comes_out(kept, is_broken=True, known=known) for kept in harmed)
