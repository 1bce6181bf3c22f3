"""Whether runs of the same cases differ by more than noise. docs/reference/benchmarks.md has the error rates."""

from collections.abc import Iterable, Sequence
from math import erfc, sqrt
from statistics import NormalDist

# The chance that any run is called better or worse when all are alike.
LEVEL = 0.05
# Past this many steps, the exact sum is slow and the normal curve is close to it.
_MOST_STEPS = 2_000_000


def lead(first: Sequence[bool], other: Sequence[bool]) -> int:
    """How many more trials of one case the other run passed, over as many trials as both have.

    Rates would not do: one trial against four, or a run that stopped at its first failure, is lopsided by itself.
    """
    return sum(now - before for before, now in zip(first, other, strict=False))


def chance_of(leads: Iterable[int]) -> float:
    """How likely so large a sum is, in either direction, if each case could as well have gone the other way.

    This is the sign-flip test, which for one trial a case is McNemar's exact test. Its unit is the case, so many
    trials of one case never count as many cases.
    """
    differing = [each for each in leads if each]
    total, sizes = abs(sum(differing)), [abs(each) for each in differing]
    if not total:
        return 1.0
    if len(sizes) * sum(sizes) > _MOST_STEPS:
        return erfc((total - 1) / sqrt(2 * sum(size * size for size in sizes)))
    # The chance of each sum of the sizes that fall on one side.
    chances = [1.0]
    for size in sizes:
        padding = [0.0] * size
        chances = [(left + right) / 2 for left, right in zip(chances + padding, padding + chances, strict=True)]
    return min(2 * sum(chances[: (sum(sizes) - total) // 2 + 1]), 1.0)


def rate_interval(rate: float, cases: int) -> tuple[float, float]:
    """Wilson's interval. Its unit is the case, so it is a little wide where cases have several trials."""
    square = NormalDist().inv_cdf(LEVEL / 2) ** 2
    middle = (rate * cases + square / 2) / (cases + square)
    margin = sqrt(square * (cases * rate * (1 - rate) + square / 4)) / (cases + square)
    return max(round(middle - margin, 12), 0.0), min(round(middle + margin, 12), 1.0)


def change_interval(changes: Sequence[float], pairs: int) -> tuple[float, float]:
    """Of the mean of these changes in the cases' rates. It holds for all the `pairs` of runs at once.

    As in Bonett and Price's interval, a case that rose and one that fell are added, so few changes never look sure.
    """
    step = max(map(abs, changes)) or 1.0
    padded = [*changes, step, -step]
    middle = sum(padded) / len(padded)
    error = sqrt(sum((change - middle) ** 2 for change in padded)) / len(padded)
    margin = -NormalDist().inv_cdf(LEVEL / 2 / pairs) * error
    return max(middle - margin, -1.0), min(middle + margin, 1.0)


def beyond_noise(chances: Sequence[float]) -> list[bool]:
    """Holm's method, so that comparing more runs brings no more false alarms."""
    found = [False for _ in chances]
    for rank, index in enumerate(sorted(range(len(chances)), key=chances.__getitem__)):
        if chances[index] > LEVEL / (len(chances) - rank):
            break
        found[index] = True
    return found
