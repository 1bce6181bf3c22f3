"""A model's answers, as a baseline stores them."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from ci_eval.model.record import Count
from ci_eval.text.credentials import masked_body
from ci_eval.text.wording import shared_start


class Answer(Struct, omit_defaults=True):
    # A digest of the whole request.
    key: str
    url: str
    # The request's body, masked. It is kept only to show how a later one differs.
    request: str
    role: str = "target"
    media_type: str = "application/json"
    body: str = ""
    seconds: float = 0.0
    # How many characters at the start and the end of the request are left out, since the one before has them too.
    shared: tuple[Count, Count] = (0, 0)


def packed(answers: Sequence[Answer]) -> list[Answer]:
    """Each request of a loop repeats the last, so stored whole they would grow with the square of its steps."""
    result, previous = [], ""
    for answer in answers:
        # Masked first, since a secret that is cut in two cannot be recognised.
        request = masked_body(answer.request)
        start = shared_start(previous, request)
        end = shared_start(previous[start:][::-1], request[start:][::-1])
        result.append(replace(answer, request=request[start : len(request) - end], shared=(start, end)))
        previous = request
    return result


def unpacked(answers: Sequence[Answer]) -> list[Answer]:
    result, previous = [], ""
    for answer in answers:
        start, end = answer.shared
        previous = previous[:start] + answer.request + (previous[-end:] if end else "")
        result.append(replace(answer, request=previous, shared=(0, 0)))
    return result
