"""How long a busy server asks us to wait, in any of the ways in which servers say it."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_PART = r"(\d{1,9}(?:\.\d{1,9})?) ?(ms|milli|[smh])"
# Google's RetryInfo, and the sentences of OpenAI, Azure and Groq.
_IN_BODY = rf"""(?i)(?:retry_?delay\\?["']\s*:\s*\\?["']|(?:try again|retry) (?:in|after) )((?:{_PART})+)"""
# No wait mends this, though it comes as a 429.
_OUT_OF_CREDIT = "insufficient_quota"


def wait_asked(headers: Mapping[str, str], body: str) -> float | None:
    if _OUT_OF_CREDIT in body:
        return float("inf")
    named = {name.lower(): value.strip() for name, value in headers.items()}
    in_body = re.search(_IN_BODY, body[:20_000])
    found = [
        _scaled(named.get("retry-after-ms") or named.get("x-ms-retry-after-ms"), 0.001),
        _retry_after(named.get("retry-after")),
        _duration(in_body[1]) if in_body else None,
        _until_reset(named),
    ]
    return next((max(seconds, 0) for seconds in found if seconds is not None), None)


def _scaled(text: str | None, factor: float = 1) -> float | None:
    return float(text) * factor if text and re.fullmatch(r"[0-9]{1,15}(\.[0-9]+)?", text) else None


def _retry_after(text: str | None) -> float | None:
    if not text:
        return None
    if (seconds := _scaled(text)) is not None:
        return seconds
    from email.utils import parsedate_to_datetime

    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(text).timestamp() - time.time()
    return None


def _duration(text: str) -> float | None:
    parts = re.findall(_PART, text.lower())
    return sum(float(number) * _UNITS.get(unit, 0.001) for number, unit in parts) if parts else None


def _until_reset(headers: Mapping[str, str]) -> float | None:
    """Such as X-RateLimit-Reset, or OpenAI's x-ratelimit-reset-tokens, for a limit of which nothing remains."""
    waits = []
    for name, text in headers.items():
        if "ratelimit" in name and "reset" in name and headers.get(name.replace("reset", "remaining")) == "0":
            number = _scaled(text)
            if number is not None and number > 1e9:  # a time, in seconds or milliseconds
                number = max((number / 1000 if number > 1e12 else number) - time.time(), 1)
            waits.append(_duration(text) if number is None else number)
    return max((wait for wait in waits if wait is not None), default=None)
