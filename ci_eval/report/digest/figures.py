"""Numbers, as every report writes them."""

from ci_eval.text.wording import count

_MOST_DECIMALS = 6


def percent(rate: float, *beside: float | None) -> str:
    """With the decimals that it takes not to read as all, as none, or as a rate `beside` it."""
    rates = {0.0, 1.0, *(round(each, 9) for each in (rate, *beside) if each is not None)}
    decimals = 0
    while decimals < _MOST_DECIMALS and len({f"{each:.{decimals}%}" for each in rates}) < len(rates):
        decimals += 1
    return f"{rate:.{0 if rate in (0, 1) else decimals}%}"


def points(change: float) -> str:
    size = abs(change) * 100
    text = f"{size:.0f}" if size >= 1 else f"{size:.1g}"
    return f"{text} point{'' if text == '1' else 's'}"


def lacking(figure: str, trials: int) -> str:
    return f"{figure}, lacking {count(trials, 'trial')}" if trials else figure


def duration(seconds: float) -> str:
    return f"{seconds:,.2f} s" if seconds >= 0.1 else f"{seconds * 1000:.0f} ms" if seconds >= 0.001 else "under 1 ms"


def amount(cost: float) -> str:
    return f"{cost:,.2f}" if cost >= 1 else f"{cost:.6f}".rstrip("0").rstrip(".")


def with_change(figure: str, change: str, paired: int, cases: int) -> str:
    """A change is over the cases that both sides have. Where the figure is over more, the reader must be told."""
    return f"{figure} ({change})" if paired == cases else f"{figure} ({change} on {count(paired, 'shared case')})"
