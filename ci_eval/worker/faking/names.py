"""Whether a tool's name may have been meant for another."""

from __future__ import annotations

import re


def may_mean(faked: str, tool: str) -> bool:
    """One is a near spelling of the other, the tool's name contains the fake's, or the fake's has a prefix."""
    ours, theirs = (f" {' '.join(_words(name))} " for name in (faked, tool))
    return ours in theirs or ours.endswith(theirs) or is_slip(faked, tool)


def is_slip(name: str, meant: str) -> bool:
    """The same words in another order, or a letter or two apart. `unlock` is no slip for `lock`."""
    one, other = "".join(_words(name)), "".join(_words(meant))
    is_opposite = one == f"un{other}" or other == f"un{one}"
    is_close = not is_opposite and _is_within(one, other, 1 if len(one) < 8 else 2)
    return is_close or sorted(_words(name)) == sorted(_words(meant))


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).casefold())


def _is_within(one: str, other: str, edits: int) -> bool:
    """An edit adds, drops or changes a letter, or swaps two."""
    while one and other and one[0] == other[0]:
        one, other = one[1:], other[1:]
    if one == other or not edits:
        return one == other
    rests = [(one[1:], other), (one, other[1:]), (one[1:], other[1:])]
    if one[:2] == other[:2][::-1]:
        rests.append((one[2:], other[2:]))
    return any(_is_within(*rest, edits - 1) for rest in rests)
