import time
from email.utils import formatdate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ci_eval.system.hints import wait_asked


@pytest.mark.parametrize(
    ("headers", "body", "seconds"),
    [
        ({"Retry-After": "3"}, "", 3),
        ({"retry-after": "0"}, "try again in 9s", 0),
        ({"Retry-After": "3", "retry-after-ms": "2500"}, "", 2.5),
        ({"x-ms-retry-after-ms": "40"}, "", 0.04),
        ({"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}, "", 0),
        ({"Retry-After": "soon"}, "", None),
        ({"Retry-After": "-1"}, "", None),
        ({}, '{"details": [{"retryDelay": "4.1s"}]}', 4.1),
        ({}, "{'retryDelay': '7s'}", 7),
        ({}, "Please try again in 1m30.5s.", 90.5),
        ({}, "Please try again in 20ms.", 0.02),
        ({}, "Please retry after 6 seconds.", 6),
        ({"x-ratelimit-remaining-tokens": "0", "x-ratelimit-reset-tokens": "6m0s"}, "", 360),
        ({"x-ratelimit-remaining-tokens": "9", "x-ratelimit-reset-tokens": "6m0s"}, "", None),
        ({"RateLimit-Remaining": "0", "RateLimit-Reset": "12"}, "", 12),
        ({}, "busy", None),
    ],
)
def test_wait(headers, body, seconds):
    assert wait_asked(headers, body) == seconds


def test_a_time_to_come():
    then = int(time.time()) + 1000
    resets = [{"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(then * unit)} for unit in (1, 1000)]
    for headers in {"Retry-After": formatdate(then, usegmt=True)}, *resets:
        assert 900 < wait_asked(headers, "") <= 1000


@given(st.sampled_from(["retry-after", "retry-after-ms", "x-ratelimit-reset"]), st.text() | st.from_regex(r"[\d.hms]+"))
def test_any_text_is_a_wait_or_none(name, text):
    assert (wait_asked({name: text, "x-ratelimit-remaining": "0"}, f"try again in {text}") or 0) >= 0
