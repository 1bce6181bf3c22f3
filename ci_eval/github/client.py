"""GitHub's REST API: authentication, redirects, retries and pages."""

import json
import time
from collections.abc import Iterator
from typing import Any, TypeVar

from ci_eval import limits
from ci_eval.github.context import Context
from ci_eval.github.records import Problem, parse
from ci_eval.system import web
from ci_eval.system.hints import wait_asked
from ci_eval.text.wording import clip

_LONGEST_WAIT = 65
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
        signed, failures = False, 0
        for _ in range(10):
            headers = {"Accept": "application/vnd.github+json", "Content-Type": "application/json", **self._version}
            if not signed and any(
                web.same_origin(url, ours) for ours in (self._context.api_url, self._context.graphql_url)
            ):
                headers["Authorization"] = f"Bearer {self._context.token}"
            seconds = 30 if limit == limits.RESPONSE_BYTES else 300
            response = web.fetch(self._session, method, url, headers=headers, body=data, seconds=seconds, limit=limit)
            wait = _rate_limit_wait(response)
            if moved := response.location(url):
                # A renamed repository keeps the method and body. A download's link is signed, and needs no token.
                url, signed = moved, signed or (response.status == 302 and method == "GET")
            elif response.status // 100 == 2 and not response.failure:
                return response
            elif wait is not None and self._waited + wait <= _LONGEST_WAIT:
                self._waited += wait
                time.sleep(wait)
            elif response.status in (400, 410) and self._version and b"version" in response.body.lower():
                self._version = {}
            # A POST that failed may still have been stored.
            elif (response.status >= 500 or not response.status) and method != "POST" and failures < 2:
                failures += 1
                time.sleep(0.5 * failures)
            else:
                break
        raise Refused(response)


def _parsed(response: web.Response, shape: type[T]) -> T:
    try:
        return parse(response.body, shape)
    except json.JSONDecodeError:
        response.failure = "the answer is not JSON. Check GITHUB_API_URL"
    except ValueError as error:
        response.failure = f"an answer was not as GitHub gives it ({error})"
    raise Refused(response)
