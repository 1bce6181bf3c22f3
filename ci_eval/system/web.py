"""One HTTP request, within a deadline and a size limit."""

import codecs
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests
import urllib3

from ci_eval import __version__, limits


class Response:
    def __init__(self) -> None:
        self.status = 0
        self.headers: Mapping[str, str] = {}
        self.body = bytearray()
        self.links: dict[str, dict[str, str]] = {}
        # Why it did not arrive whole. What did arrive is above.
        self.failure: str | None = None
        # No connection was made, so the server has done nothing.
        self.unsent = False
        self.too_large = False

    @property
    def media_type(self) -> str:
        return self.headers.get("Content-Type", "").partition(";")[0].strip().lower()

    @property
    def text(self) -> str:
        # Not requests' own text, which reads text/* with no charset as Latin-1.
        charset = self.headers.get("Content-Type", "").lower().partition("charset=")[2].partition(";")[0].strip('" ')
        with suppress(LookupError):
            return codecs.decode(bytes(self.body), charset or "utf-8", "replace").removeprefix("\ufeff")
        return self.body.decode(errors="replace")

    def location(self, url: str) -> str | None:
        return (
            urljoin(url, self.headers["Location"]) if self.status // 100 == 3 and "Location" in self.headers else None
        )

    def retry_after(self) -> float | None:
        asked = self.headers.get("Retry-After", "")
        return float(asked) if asked.replace(".", "", 1).isdecimal() else None


def new_session() -> requests.Session:
    session = requests.Session()
    session.headers["User-Agent"] = f"ci-eval/{__version__}"
    # Without an auth of our own, requests replaces the Authorization header from ~/.netrc.
    session.auth = _credentials_in_url
    return session


def _credentials_in_url(request: Any) -> Any:
    user, password = requests.utils.get_auth_from_url(request.url)
    return requests.auth.HTTPBasicAuth(user, password)(request) if user or password else request


def same_origin(first: str, second: str) -> bool:
    return urlsplit(first)[:2] == urlsplit(second)[:2]


def shown(url: str) -> str:
    """Without the parts that may hold a key."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def fetch(
    session: requests.Session,
    method: str,
    url: str,
    *,
    seconds: float,
    headers: Mapping[str, str] | None = None,
    body: bytes | None = None,
    limit: int = limits.RESPONSE_BYTES,
) -> Response:
    """Never raises, and follows no redirect."""
    response = Response()

    def transfer() -> None:
        try:
            with session.request(
                method, url, headers=headers, data=body, stream=True, allow_redirects=False, timeout=seconds + 1
            ) as raw:
                response.status, response.headers, response.links = raw.status_code, raw.headers, raw.links
                while not response.failure and (piece := raw.raw.read1(2**16, decode_content=True)):
                    response.body += piece
                    if len(response.body) > limit:
                        response.too_large = True
                        response.failure = f"the response is larger than the limit of {limit // limits.MIB} MiB"
        except Exception as error:
            cause = error.args[0] if error.args else None
            connecting = isinstance(cause, urllib3.exceptions.MaxRetryError)
            response.unsent = connecting and not isinstance(error, requests.exceptions.SSLError)
            response.failure = response.failure or _root_cause(error)

    # The timeout of requests bounds each read, so a trickle would outlast it.
    thread = threading.Thread(target=transfer, daemon=True)
    started = time.monotonic()
    thread.start()
    thread.join(seconds)
    if thread.is_alive():
        response.failure = f"timed out after {round(time.monotonic() - started, 1):g} s"
    return response


def _root_cause(error: BaseException) -> str:
    while inner := error.__cause__ or error.__context__:
        error = inner
    return getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
