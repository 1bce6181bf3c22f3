"""What the targets that post to a server share."""

import re
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from ci_eval.errors import NoResponse, Unreadable
from ci_eval.syntax.shapes import NAME, expected, number
from ci_eval.text import jsontext
from ci_eval.text.wording import clip

if TYPE_CHECKING:
    import requests

    from ci_eval.system.web import Response


def _url(text: str) -> str:
    # A variable that is not set has its own message.
    if not re.match(r"https?://[^/\s]|\$\{", text := text.strip(), re.IGNORECASE):
        raise expected("a URL that starts with http:// or https://", text)
    return text


URL = NAME.then(_url)


Retries = Annotated[int, number(0, 20, whole=True), "How often to try again where that is safe."]


def post(
    client: "requests.Session",
    url: str,
    headers: dict[str, str],
    body: Any,
    deadline: float,
    retries: int,
    is_retried: Callable[["Response"], bool],
) -> "Response":
    from ci_eval.system import web

    headers = {"Content-Type": "application/json", **headers}
    data, retried, redirected = jsontext.dump(body).encode(), 0, 0
    while True:
        seconds = max(deadline - time.monotonic(), 0.001)
        response = web.fetch(client, "POST", url, headers=headers, body=data, seconds=seconds)
        moved = response.location(url)
        # Only these keep the method and body, and only this server may see the headers.
        if moved and response.status in (307, 308) and web.same_origin(url, moved) and redirected < 5:
            url, redirected = moved, redirected + 1
            continue
        pause = response.retry_after()
        pause = 0.5 * 2**retried if pause is None else pause
        if not is_retried(response) or retried == retries or time.monotonic() + pause > deadline:
            return response
        retried += 1
        time.sleep(pause)


def failure_of(response: "Response", url: str) -> NoResponse | None:
    from ci_eval.system import web

    if response.failure:
        return (Unreadable if response.too_large else NoResponse)(f"POST {web.shown(url)} failed: {response.failure}")
    if moved := response.location(url):
        return NoResponse(
            f"POST {web.shown(url)} was redirected to {web.shown(moved)}. If that is right, use that URL."
        )
    if response.status // 100 != 2:
        return NoResponse(f"POST {web.shown(url)} gave HTTP {response.status}: {clip(response.text.strip(), 1500)}")
    return None
