"""The provider's side of one exchange."""

import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import requests

from ci_eval.evidence.exchange import Exchange
from ci_eval.proxy.stream_usage import asking_for_usage, lacks_usage, with_usage_moved
from ci_eval.system import web
from ci_eval.system.serving import end_to_end

_CONNECT_SECONDS = 30


class Upstream:
    def __init__(self, exchange: Exchange, adapter: web.SystemTrust, seconds: float) -> None:
        self.exchange, self._adapter, self._seconds = exchange, adapter, seconds
        self._asks_for_usage = lacks_usage(exchange)
        self._started = time.perf_counter()
        self._raw: Any = None

    def send(self) -> bool:
        """Whether a response has begun. If not, the exchange says why."""
        exchange = self.exchange
        try:
            response = self._send()
            if self._asks_for_usage and response.status_code in (400, 422):
                # Some servers refuse an option that they do not know.
                response.close()
                self._asks_for_usage = False
                response = self._send()
        except Exception as error:
            exchange.failure, exchange.unreached = web.root_cause(error), web.is_unsent(error)
            exchange.is_lost = exchange.unreached or web.is_lost(error)
            return False
        exchange.status, exchange.answer_headers = response.status_code, dict(response.headers.lower_items())
        self._raw = response.raw
        self._asks_for_usage &= exchange.is_answered and "content-encoding" not in exchange.answer_headers
        return True

    def _send(self) -> requests.Response:
        exchange, request = self.exchange, requests.PreparedRequest()
        body = asking_for_usage(exchange.body) if self._asks_for_usage else exchange.body
        request.method, request.url, request.body = exchange.method, exchange.url, body or None
        request.headers = requests.structures.CaseInsensitiveDict(end_to_end(exchange.headers.items()))
        if body:
            request.headers["Content-Length"] = str(len(body))
        accepted = "" if self._asks_for_usage else str(request.headers.get("Accept-Encoding", ""))
        request.headers["Accept-Encoding"] = _readable_encodings(accepted)
        return self._adapter.send(request, timeout=(_CONNECT_SECONDS, self._seconds), **web.route_to(exchange.url))

    @property
    def status_line(self) -> str:
        return f"HTTP/1.1 {self._raw.status} {self._raw.reason or ''}"

    @property
    def has_length(self) -> bool:
        return self._raw.length_remaining is not None and not self._asks_for_usage

    def headers(self, own_addresses: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        for name, value in as_addressed(end_to_end(self._raw.headers.items()), own_addresses):
            if name.lower() != "content-length" or self.has_length:
                yield name, value

    def pieces(self) -> Iterator[bytes]:
        """The body as it arrives. The exchange has ended by the last piece, if the body has a length."""
        return with_usage_moved(self._received()) if self._asks_for_usage else self._received()

    def _received(self) -> Iterator[bytes]:
        exchange = self.exchange
        try:
            while piece := self._raw.read1(2**16, decode_content=False):
                exchange.receive(piece)
                exchange.ended = self._raw.length_remaining == 0
                yield piece
            exchange.ended = True
        except Exception as error:
            exchange.failure, exchange.is_lost = web.root_cause(error), web.is_lost(error)

    def close(self) -> None:
        self.exchange.seconds = time.perf_counter() - self._started
        if self._raw:
            if not self.exchange.ended:
                self._raw.close()
            self._raw.release_conn()


def as_addressed(headers: Iterable[tuple[str, str]], own_addresses: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """`own_addresses` has what the agent knows the provider's address as."""
    for name, value in headers:
        if name.lower() == "x-goog-upload-url":
            # Google's SDKs send the file to this path on their base URL's host.
            for address, own in own_addresses.items():
                value = value.replace(address.rstrip("/"), own, 1)
        yield name, value


def _readable_encodings(accepted: str) -> str:
    """Those that the agent accepts and we can read."""
    names = [name.strip() for name in accepted.split(",") if name.partition(";")[0].strip() in ("gzip", "deflate")]
    return ", ".join(names) or "identity"
