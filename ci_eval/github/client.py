"""GitHub's REST API: authentication, redirects, retries and pages."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from ci_eval import limits
from ci_eval.errors import Outage, ProviderDown
from ci_eval.github.context import Context
from ci_eval.github.records import Problem, parse
from ci_eval.system import web
from ci_eval.system.hints import wait_asked
from ci_eval.system.pacing import Pacer
from ci_eval.text.wording import clip

_LONGEST_WAIT, _RETRIES = 65, 2
_MOST_PAGES = 100
T = TypeVar("T")


class Refused(Exception):
    def __init__(self, response: web.Response) -> None:
        self.status = response.status
        self.rate_limited = _rate_limit_wait(response) is not None
        try:
            message = parse(response.body, Problem).message
        except ValueError:
            message = ""
        super().__init__(response.failure or f"HTTP {response.status}: {clip(message or response.text, 200)}")

    @property
    def lacks_permission(self) -> bool:
        return self.status in (401, 403, 404) and not self.rate_limited


def _rate_limit_wait(response: web.Response) -> float | None:
    """A 403 may be a rate limit too."""
    if response.status not in (403, 429):
        return None
    if (asked := wait_asked(response.headers, "")) is not None:
        return asked
    reset = response.headers.get("X-RateLimit-Reset", "")
    if response.headers.get("X-RateLimit-Remaining") == "0" and reset.isdecimal():
        return max(int(reset) - time.time(), 1)
    return 60 if response.status == 429 or b"rate limit" in response.body.lower() else None


class Client:
    def __init__(self, context: Context) -> None:
        self._context, self._session = context, web.new_session()
        self._version = {"X-GitHub-Api-Version": "2022-11-28"}
        self._waited = 0.0
        self.repository = f"{context.api_url}/repos/{context.repository}"

    def get(self, url: str, shape: type[T]) -> T:
        """`url` may be a path under the repository."""
        return _parsed(self.send("GET", url), shape)

    def write(self, method: str, url: str, body: Any, shape: type[T]) -> T:
        return _parsed(self.send(method, url, body), shape)

    def pages(self, url: str, shape: type[T]) -> Iterator[T]:
        """By the Link header alone: Gitea answers every page number with everything."""
        for _ in range(_MOST_PAGES):
            response = self.send("GET", url)
            yield _parsed(response, shape)
            if not (url := response.links.get("next", {}).get("url", "")):
                return

    def send(self, method: str, url: str, body: Any = None, limit: int = limits.RESPONSE_BYTES) -> web.Response:
        url = self.repository + url if url.startswith("/") else url
        data = None if body is None else json.dumps(body).encode()
        responses: list[web.Response] = []

        def attempt() -> tuple[None, Outage | None]:
            responses.append(self._fetch(method, url, data, limit))
            return None, self._outage(method, responses[-1])

        with suppress(ProviderDown):
            Pacer("GitHub", _RETRIES, _LONGEST_WAIT).run(url, attempt)
        if responses[-1].status // 100 != 2 or responses[-1].failure:
            raise Refused(responses[-1])
        return responses[-1]

    def _fetch(self, method: str, url: str, data: bytes | None, limit: int) -> web.Response:
        def follow(status: int, moved: str) -> Mapping[str, str]:
            # A renamed repository needs the token. A download's link is signed, and does not.
            return self._headers(None if status == 302 and method == "GET" else moved)

        seconds, headers = 30 if limit == limits.RESPONSE_BYTES else 300, self._headers(url)
        response = web.fetch(
            self._session, method, url, headers=headers, body=data, seconds=seconds, limit=limit, follow=follow
        )
        if response.status in (400, 410) and self._version and b"version" in response.body.lower():
            self._version = {}
            return self._fetch(method, url, data, limit)
        return response

    def _headers(self, url: str | None) -> dict[str, str]:
        headers = {"Accept": "application/vnd.github+json", "Content-Type": "application/json", **self._version}
        if url and any(web.same_origin(url, ours) for ours in (self._context.api_url, self._context.graphql_url)):
            headers["Authorization"] = f"Bearer {self._context.token}"
        return headers

    def _outage(self, method: str, response: web.Response) -> Outage | None:
        if (wait := _rate_limit_wait(response)) is not None:
            if self._waited + wait > _LONGEST_WAIT:
                return None
            self._waited += wait
            return Outage("", wait)
        # A POST that failed may still have been stored.
        return Outage("") if (response.status >= 500 or not response.status) and method != "POST" else None


def _parsed(response: web.Response, shape: type[T]) -> T:
    try:
        return parse(response.body, shape)
    except json.JSONDecodeError:
        response.failure = "the answer is not JSON. Check GITHUB_API_URL"
    except ValueError as error:
        response.failure = f"an answer was not as GitHub gives it ({error})"
    raise Refused(response)
