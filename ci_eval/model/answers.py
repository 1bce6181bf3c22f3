"""A model's answers, as a baseline stores them."""

import re
from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from ci_eval import limits
from ci_eval.model.record import Count
from ci_eval.text.wording import shared_start

# It opens each key, and changes whenever a key is made in another way.
KEY_VERSION = "2-"
# In a stored answer, this stands for a secret, or for a path or id that each run has its own of.
MARK = re.compile(r"⟦((?:secret|folder|project|home|session)[^⟦⟧]{0,30})⟧")
Seconds = Annotated[float, Meta(ge=0, le=limits.TIMEOUT_SECONDS * limits.TURNS)]
VariableName = Annotated[str, Meta(pattern=r"\A[A-Za-z_][A-Za-z0-9_]{0,199}\Z")]


class Answer(Struct, omit_defaults=True):
    # A digest of the whole request, less its `values`.
    key: str
    url: str
    # The request's body, masked, with a mark such as ⟦now⟧ for what varies. It only shows how a later one differs.
    request: str
    role: str = "target"
    media_type: str = "application/json"
    body: str = ""
    seconds: Seconds = 0.0
    # How many characters at the start and the end of the request are left out, since the one before has them too.
    shared: tuple[Count, Count] = (0, 0)
    method: str = "POST"
    # A digest of each header of the request, and of each option in its query.
    sent: dict[str, str] = {}
    # The variables that held its credentials.
    credentials: tuple[VariableName, ...] = ()
    # Its ids, dates and ignored text, as reuse/values.py writes them, and what is left out of those.
    values: str = ""
    shared_values: tuple[Count, Count] = (0, 0)
    status: Annotated[int, Meta(ge=200, le=499)] = 200
    headers: dict[str, str] = {}
    is_base64: bool = False
    # The agent hung up before the answer, as when a guardrail trips. There is a body only if that came in time.
    is_abandoned: bool = False
    # When in its trial it was asked for, and the longest that a stream of it was silent.
    start: Seconds = 0.0
    silence: Seconds | None = None
    # What large_values.py has left out: the field, the line's number and its digest.
    repeats: list[tuple[str, Count, str]] = []

    @property
    def is_current(self) -> bool:
        return self.key.startswith(KEY_VERSION)


def without_marks(text: str) -> str:
    return MARK.sub("", text)


def packed(answers: Sequence[Answer]) -> list[Answer]:
    """Each request of a loop repeats the last, so stored whole they would grow with the square of its steps."""
    result, previous = [], Answer("", "", "")
    for answer in answers:
        request, shared = _cut(previous.request, answer.request)
        values, shared_values = _cut(previous.values, answer.values)
        result.append(replace(answer, request=request, shared=shared, values=values, shared_values=shared_values))
        previous = answer
    return result


def unpacked(answers: Sequence[Answer]) -> list[Answer]:
    result, previous = [], Answer("", "", "")
    for answer in answers:
        request = _whole(previous.request, answer.request, answer.shared)
        values = _whole(previous.values, answer.values, answer.shared_values)
        previous = replace(answer, request=request, shared=(0, 0), values=values, shared_values=(0, 0))
        result.append(previous)
    return result


def _cut(previous: str, text: str) -> tuple[str, tuple[int, int]]:
    start = shared_start(previous, text)
    end = shared_start(previous[start:][::-1], text[start:][::-1])
    return text[start : len(text) - end], (start, end)


def _whole(previous: str, middle: str, shared: tuple[int, int]) -> str:
    start, end = shared
    # The two ends cannot overlap, or a damaged file could double the text with each answer.
    return previous[:start] + middle + (previous[start:][-end:] if end else "")
