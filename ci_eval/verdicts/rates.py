"""Pass rates as counts."""

import math


def needed(rate: float, total: int) -> int:
    # 0.07 * 100 is a hair above 7 in floating point.
    return max(math.ceil(rate * total - 1e-9), 1)
