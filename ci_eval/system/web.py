"""One HTTP request, within a deadline and a size limit."""

import functools
import ipaddress
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests
import urllib3

from ci_eval import limits

# Given a redirect's status and URL, the headers to send there, or None not to follow it.
Follow = Callable[[int, str], Mapping[str, str] | None]
_MOST_REDIRECTS = 5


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
        # The server went away in the middle.
        self.lost = False

    @property
    def media_type(self) -> str:
        return self.headers.get("Content-Type", "").partition(";")[0].strip().lower()

    @property
    def text(self) -> str:
        return self.body.decode(self.encoding, "replace").removeprefix("\ufeff")

    @property
    def encoding(self) -> str:
        # Not that of requests, which reads text/* with no charset as Latin-1.
        charset = self.headers.get("Content-Type", "").lower().partition("charset=")[2].partition(";")[0].strip('" ')
        try:
            "".encode(charset)
        except LookupError:
            return "utf-8"
        return charset

    def location(self, url: str) -> str | None:
        is_redirect = self.status // 100 == 3 and "Location" in self.headers
        return urljoin(url, self.headers["Location"]) if is_redirect else None


class SystemTrust(requests.adapters.HTTPAdapter):
    def build_connection_pool_key_attributes(self, *arguments: Any, **options: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*arguments, **options)
        if host["scheme"] != "https":
            return host, pool
        from ci_eval.system import trust

        return host, {**pool, "ssl_context": trust.context()}


class _Session(requests.Session):
    def __init__(self, adapter: SystemTrust | None) -> None:
        super().__init__()
        self._is_lent = adapter is not None
        self.adapters = dict.fromkeys(["https://", "http://"], adapter or SystemTrust())
        self.headers["User-Agent"] = "ci-eval"
        # Without an auth of our own, requests replaces the Authorization header from ~/.netrc.
        self.auth = _credentials_in_url

    def merge_environment_settings(self, url: Any, *arguments: Any, **options: Any) -> Any:
        return route_to(url)

    def close(self) -> None:
        if not self._is_lent:
            super().close()


def new_session(adapter: SystemTrust | None = None) -> requests.Session:
    """Sessions that are lent one adapter share its connections, and not their cookies."""
    return _Session(adapter)


def route_to(url: str) -> Any:
    return _route_to("{}://{}".format(*urlsplit(url)))


@functools.lru_cache(maxsize=256)
def _route_to(origin: str) -> Any:
    """The proxy and certificates that the environment names. Looking them up costs as much as a local request."""
    with requests.Session() as session:
        settings = session.merge_environment_settings(origin, {}, True, None, None)
    # A company's proxy cannot reach this machine's loopback.
    return {**settings, "proxies": {}} if _is_loopback(urlsplit(origin).hostname or "") else settings


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        return address.is_loopback or address.is_unspecified
    return f".{host}".rstrip(".").endswith(".localhost")


def _credentials_in_url(request: Any) -> Any:
    user, password = requests.utils.get_auth_from_url(request.url)
    return requests.auth.HTTPBasicAuth(user, password)(request) if user or password else request


def same_origin(first: str, second: str) -> bool:
    return urlsplit(first)[:2] == urlsplit(second)[:2]


def fetch(
    session: requests.Session,
    method: str,
    url: str,
    *,
    seconds: float,
    headers: Mapping[str, str] | None = None,
    body: bytes | None = None,
    limit: int = limits.RESPONSE_BYTES,
    follow: Follow = lambda status, url: None,
) -> Response:
    """Never raises. A redirect keeps the method and the body."""
    deadline = time.monotonic() + seconds
    for _ in range(_MOST_REDIRECTS + 1):
        response = _exchange(session, method, url, max(deadline - time.monotonic(), 0.001), headers, body, limit)
        if not (moved := response.location(url)) or (headers := follow(response.status, moved)) is None:
            break
        url = moved
    return response


def _exchange(
    session: requests.Session,
    method: str,
    url: str,
    seconds: float,
    headers: Mapping[str, str] | None,
    body: bytes | None,
    limit: int,
) -> Response:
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
            response.unsent, response.lost = is_unsent(error), is_lost(error)
            response.failure = response.failure or root_cause(error)

    # The timeout of requests bounds each read, so a trickle would outlast it.
    thread = threading.Thread(target=transfer, daemon=True)
    started = time.monotonic()
    thread.start()
    thread.join(seconds)
    if thread.is_alive():
        response.failure = f"timed out after {round(time.monotonic() - started, 1):g} s"
    return response


def is_unsent(error: Exception) -> bool:
    is_connecting = any(isinstance(cause, urllib3.exceptions.MaxRetryError) for cause in error.args[:1])
    return is_connecting and not isinstance(error, requests.exceptions.SSLError)


def is_lost(error: Exception) -> bool:
    return any(isinstance(found, urllib3.exceptions.ProtocolError) for found in (error, *error.args[:1]))


def root_cause(error: BaseException) -> str:
    while inner := error.__cause__ or error.__context__:
        error = inner
    return getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
