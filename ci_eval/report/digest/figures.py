"""Numbers, as every report writes them."""

from ci_eval.text.wording import count

_MOST_DECIMALS = 6


def percent(rate: float, beside: float | None = None) -> str:
    """With the decimals that it takes not to read as all, as none, or as the rate `beside` it."""
    rates = {0.0, 1.0, round(rate, 9), round(rate if beside is None else beside, 9)}
    decimals = 0
    while decimals < _MOST_DECIMALS and len({f"{each:.{decimals}%}" for each in rates}) < len(rates):
        decimals += 1
    return f"{rate:.{0 if rate in (0, 1) else decimals}%}"


def duration(seconds: float) -> str:
    return f"{seconds:,.2f} s" if seconds >= 0.1 else f"{seconds * 1000:.0f} ms" if seconds >= 0.001 else "under 1 ms"


def amount(cost: float) -> str:
    return f"{cost:,.2f}" if cost >= 1 else f"{cost:.6f}".rstrip("0").rstrip(".")


def with_change(figure: str, change: str, paired: int, cases: int) -> str:
    """A change is over the cases that both sides have. Where the figure is over more, the reader must be told."""
    return f"{figure} ({change})" if paired == cases else f"{figure} ({change} on {count(paired, 'shared case')})"
