"""What the targets that post to a server share."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from ci_eval.errors import NoResponse, Outage, Unreadable
from ci_eval.syntax.shapes import NAME, expected
from ci_eval.system.hints import wait_asked
from ci_eval.text.masking import shown_url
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


def post(client: "requests.Session", url: str, headers: Mapping[str, str], body: bytes, seconds: float) -> "Response":
    from ci_eval.system import web

    headers = {"Content-Type": "application/json", **headers}

    def follow(status: int, moved: str) -> Mapping[str, str] | None:
        # Only these keep the method and body, and only this server may see the headers.
        return headers if status in (307, 308) and web.same_origin(url, moved) else None

    return web.fetch(client, "POST", url, headers=headers, body=body, seconds=seconds, follow=follow)


def failure_of(response: "Response", url: str, *, is_outage: bool) -> NoResponse | None:
    request = f"POST {shown_url(url)}"
    if response.failure:
        words = f"{request} failed: {response.failure}"
    elif moved := response.location(url):
        words = f"{request} was redirected to {shown_url(moved)}. If that is right, use that URL."
    elif response.status // 100 != 2 or is_outage:
        words = f"{request} gave HTTP {response.status}: {clip(response.text.strip(), 1500)}"
    else:
        return None
    if is_outage:
        return Outage(words, wait_asked(response.headers, response.text), unreached=response.unsent)
    return Unreadable(words) if response.too_large else NoResponse(words)
