"""Finding by experiment the edits that make one case fail. docs/why.md has the measured error rates."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from math import comb
from typing import NamedTuple

from ci_eval.model.edits import Counts, Edit

# The edits that a trial keeps. All others are undone.
Kept = frozenset[Edit]
# Plays a trial for each, and says which passed, or None of one that shows nothing. It raises an error if it may not.
Play = Callable[[Sequence[Kept]], list[bool | None]]

# A suspect is the edits that a trial must keep in order to fail. So with none, the cause lies elsewhere.
ELSEWHERE: Kept = frozenset()
# No trial keeps this one, so none is made to fail: the case was only unlucky.
BAD_LUCK: Kept = frozenset({Edit(where="", before="", after="")})

_MOST_EDITS_FOR_PAIRS = 40
# How sure the search must be. An edit is confirmed afterwards, and the other two suspects are not.
_SURE_OF_EDIT, _SURE_OF_NONE = 0.8, 0.995
_FEWEST, _MOST = 5, 16
# The confirmation ends at or below the first p-value, and gives up at or above the second. Set by simulation.
_CONFIRMED, _HOPELESS = 0.004, 0.35
_ODDS_OF_MENDED = 30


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
    suspect: Kept
    with_edits: Counts = Counts(0, 0)
    without_edits: Counts = Counts(0, 0)


def search(edits: Sequence[Edit], rates: Rates, play: Play) -> Finding:
    """Halving that allows for noise (Horstein, 1963): each trial splits the belief in the suspects, and updates it."""
    belief = _first_belief(edits)

    def played(trials: Sequence[Kept]) -> list[bool | None]:
        results = play(trials)
        for kept, passed in zip(trials, results, strict=True):
            for suspect in belief:
                belief[suspect] *= rates.chance(passed is not False, is_broken=suspect <= kept)
        return results

    has_passed = False
    while True:
        suspect = max(belief, key=belief.__getitem__)
        share = belief[suspect] / sum(belief.values())
        if suspect in (ELSEWHERE, BAD_LUCK):
            if share >= _SURE_OF_NONE:
                return Finding(suspect)
        elif share >= _SURE_OF_EDIT:
            if finding := _confirmed(suspect, played):
                return finding
            # Trying it again until it came out so would accuse the innocent.
            del belief[suspect]
            continue
        has_passed |= played([_best_split(edits, belief) if has_passed else frozenset()])[0] is not False


def _first_belief(edits: Sequence[Edit]) -> dict[Kept, float]:
    pairs = list(combinations(edits, 2)) if len(edits) <= _MOST_EDITS_FOR_PAIRS else []
    return {
        ELSEWHERE: 0.2,
        BAD_LUCK: 0.05,
        **{frozenset({edit}): 0.65 / len(edits) for edit in edits},
        **{frozenset(pair): 0.1 / len(pairs) for pair in pairs},
    }


def _best_split(edits: Sequence[Edit], belief: dict[Kept, float]) -> Kept:
    half, suspicion = sum(belief.values()) / 2, dict.fromkeys(edits, 0.0)
    for suspect, weight in belief.items():
        for edit in suspect - BAD_LUCK:
            suspicion[edit] += weight
    ranked = sorted(edits, key=suspicion.__getitem__)
    splits = (frozenset(part) for cut in _cuts(len(ranked)) for part in (ranked[:cut], ranked[cut:]))
    return min(splits, key=lambda kept: abs(half - sum(belief[suspect] for suspect in belief if suspect <= kept)))


def _cuts(length: int) -> Iterator[int]:
    """Every place among the most suspect edits, and some among the others."""
    return (cut for cut in range(length + 1) if length - cut <= 20 or cut % (length // 20) == 0)


def _confirmed(suspect: Kept, play: Play) -> Finding | None:
    """On fresh trials that differ in one edit alone. Of two edits, each must be shown to be needed."""
    sides = [suspect, *(suspect - {edit} for edit in suspect)]
    passes, trials = [0 for _ in sides], 0
    while trials < _MOST:
        more = 1 if trials else _FEWEST
        results, trials = play(sides * more), trials + more
        for place, passed in enumerate(results):
            side = place % len(sides)
            # A trial that shows nothing counts in the suspect's favour.
            passes[side] += side == 0 if passed is None else passed
        with_edits, *without = passes
        chance = _chance_of(with_edits, min(without), trials)
        if chance <= _CONFIRMED:
            return Finding(suspect, Counts(with_edits, trials), Counts(sum(without), trials * len(without)))
        if chance >= _HOPELESS:
            break
    return None


def _chance_of(fewer: int, more: int, trials: int) -> float:
    """Of so few passes on the first side, if the sides are alike: Fisher's exact test, one-sided."""
    total = fewer + more
    return sum(comb(trials, k) * comb(trials, total - k) for k in range(fewer + 1)) / comb(2 * trials, total)


def is_mended(kept: Kept, rates: Rates, play: Play) -> bool:
    """Whether the case passes as it used to when only these edits are kept: a sequential test (Wald, 1945)."""
    odds = 1.0
    while 1 / _ODDS_OF_MENDED < odds < _ODDS_OF_MENDED:
        passed = bool(play([kept])[0])
        odds *= rates.chance(passed, is_broken=False) / rates.chance(passed, is_broken=True)
    return odds > 1
