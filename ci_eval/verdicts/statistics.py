"""The two tests behind `pass_rate: baseline`. docs/reference/benchmarks.md has their error rates."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable
from math import comb, erfc, log, sqrt

# The false-alarm budget of 5% is spent in two parts: this on single cases, and about 3% on the suite's rounds.
ONE_CASE_LEVEL = 0.015
# After each round, the suite is red at or below the first p-value, and stops as green at or above the second.
# Group sequential boundaries with a futility stop (Jennison and Turnbull, 2000), set by simulation.
ROUNDS = ((0.002, 0.5), (0.005, 0.25), (0.010, 0.13), (0.016, 0.07), (0.029, 0.0))
# A report says that noise explains a fall only if it is likelier than this.
NOISE_LEVEL = 0.05
# A case that also failed on the baseline is not pursued further than this.
_MOST_TRIALS = 60
_NORMAL_VARIANCE = 100

_Chances = tuple[tuple[int, float], ...]


@functools.cache
def failures_to_condemn(passes: int, trials: int, cases: int) -> int | None:
    """How many failures from the start show that a case has broken, or None if no affordable number does.

    An exact unconditional test (Barnard, 1945): the chance of this baseline followed by n failures, at the pass
    rate that makes it likeliest. The level is split over the cases (Bonferroni), and halved for each failure that
    the baseline could have had, so the shares add up to less than the level.
    """
    failures = trials - passes
    if passes <= failures:
        return None
    level = log(ONE_CASE_LEVEL / cases) - (failures + 1) * log(2)
    n = 1
    while _likeliest(passes, trials, n) > level:
        n += 1
        if failures and n > _MOST_TRIALS:
            return None
    return n


def _likeliest(passes: int, trials: int, n: int) -> float:
    rate = passes / (trials + n)
    return log(comb(trials, passes)) + passes * log(rate) + (trials + n - passes) * log(1 - rate)


def chance_of_drop(cases: Iterable[tuple[int, int, int, int]]) -> float:
    """How likely so few passes are if nothing changed. Each case is (passes, trials) before, then now.

    The one-sided Cochran-Mantel-Haenszel test, stratified by case, in its exact form (Birch, 1964) with the mid-p
    correction (Lancaster, 1961). With much evidence, the normal approximation (Mantel and Haenszel, 1959).
    Every case given must have passed before, or in its first trial now.
    """
    return _chance(cases, _stratum)


def chance_of_fall(cases: Iterable[tuple[int, int, int, int]]) -> float:
    """The same test, for cases that were not picked for having passed."""
    return _chance(cases, _plain_stratum)


def _chance(cases: Iterable[tuple[int, int, int, int]], chances_of: Callable[[int, int, int], _Chances]) -> float:
    strata: Counter[_Chances] = Counter()
    observed = 0
    for passes_before, before, passes, now in cases:
        # A case with one possible outcome, such as one that always passed, says nothing about a change.
        if len(stratum := chances_of(passes_before + passes, before, now)) > 1:
            strata[stratum] += 1
            observed += passes
    if not strata:
        return 1.0
    mean = sum(count * _moment(stratum, 1) for stratum, count in strata.items())
    variance = sum(count * (_moment(stratum, 2) - _moment(stratum, 1) ** 2) for stratum, count in strata.items())
    if variance > _NORMAL_VARIANCE:
        return erfc((mean - observed) / sqrt(2 * variance)) / 2
    chances = {0: 1.0}
    for stratum in strata.elements():
        summed: dict[int, float] = {}
        for more, chance in stratum:
            for so_far, weight in chances.items():
                summed[so_far + more] = summed.get(so_far + more, 0.0) + weight * chance
        chances = {total: weight for total, weight in summed.items() if weight > 1e-12}
    return sum(weight for total, weight in chances.items() if total < observed) + chances.get(observed, 0.0) / 2


@functools.cache
def _stratum(passes: int, before: int, now: int) -> _Chances:
    """The chance of each number of these passes falling now: hypergeometric, less the orders that are never given."""
    ways = {k: comb(before, passes - k) * comb(now, k) for k in range(min(now, passes - 1) + 1)}
    ways[passes] = comb(now - 1, passes - 1)
    return tuple((k, count / sum(ways.values())) for k, count in ways.items() if count)


@functools.cache
def _plain_stratum(passes: int, before: int, now: int) -> _Chances:
    possible = range(max(passes - before, 0), min(now, passes) + 1)
    return tuple((k, comb(before, passes - k) * comb(now, k) / comb(before + now, passes)) for k in possible)


def _moment(stratum: _Chances, power: int) -> float:
    return sum(k**power * chance for k, chance in stratum)
