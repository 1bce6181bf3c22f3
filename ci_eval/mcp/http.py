"""A server at a URL."""

import threading
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import Any
from urllib.parse import urljoin

import requests
import urllib3
from requests.structures import CaseInsensitiveDict

from ci_eval import limits
from ci_eval.formats.base import Json
from ci_eval.mcp import messages
from ci_eval.mcp.calls import Calls, Server
from ci_eval.mcp.events import Event, events_in
from ci_eval.mcp.link import Link
from ci_eval.system import web
from ci_eval.text import jsontext, masking
from ci_eval.text.wording import quote

SESSION = "Mcp-Session-Id"
_OF_ONE_REQUEST = "mcp-method", "mcp-name", "mcp-param"
_CONNECT_SECONDS, _MOST_REDIRECTS = 30, 5


class ServerFailed(Exception):
    """The rest of a sentence about the server."""


class ConnectionLost(ServerFailed):
    pass


class HttpAnswer:
    """A response whose body is still to be read. Reading it raises ServerFailed."""

    def __init__(self, response: requests.Response) -> None:
        self.status, self.headers, self._raw = response.status_code, response.headers, response.raw
        self.is_stream = self.status == 200 and "text/event-stream" in self.headers.get("Content-Type", "").lower()
        self._is_cut, self._lock = False, threading.Lock()

    def _pieces(self) -> Iterator[bytes]:
        try:
            while piece := self._raw.read1(2**16, decode_content=True):
                yield piece
        except (urllib3.exceptions.HTTPError, OSError) as error:
            if not self._is_cut:
                raise ConnectionLost(f"broke off its answer: {web.root_cause(error)}") from None

    def body(self) -> bytes:
        body = bytearray()
        for piece in self._pieces():
            body += piece
            if len(body) > limits.RESPONSE_BYTES:
                raise _too_large()
        return bytes(body)

    def events(self) -> Iterator[Event]:
        try:
            yield from events_in(self._pieces(), limits.RESPONSE_BYTES)
        except ValueError:
            raise _too_large() from None

    def cut(self) -> None:
        """From another thread, since nobody listens any more."""
        with self._lock, suppress(OSError, ValueError, RuntimeError):
            if not self._is_cut:
                self._is_cut = True
                self._raw.shutdown()

    def close(self) -> None:
        with self._lock:
            self._is_cut = True
            self._raw.close()
            self._raw.release_conn()


def _too_large() -> ServerFailed:
    return ServerFailed(f"sent more than the limit of {limits.RESPONSE_BYTES // limits.MIB} MiB")


def _unreadable(data: bytes) -> ServerFailed:
    return ServerFailed(f"sent something that is no JSON-RPC: {_shown(data)}")


def _shown(data: bytes) -> str:
    return quote(masking.mask(data.decode(errors="replace").strip()), 1500)


class HttpLink(Link):
    """A session, or one request where there are no sessions."""

    def __init__(self, server: Server, calls: Calls, seconds: float, url: str, adapter: web.SystemTrust) -> None:
        super().__init__(server, calls, seconds)
        self.url, self._adapter = url, adapter
        # Those of the client's last post, which our own requests need too.
        self.headers: CaseInsensitiveDict[str] = CaseInsensitiveDict()
        # Gives the client a message outside the answer to a request, where there is a way to.
        self.deliver: Callable[[bytes], None] = lambda data: None

    @contextmanager
    def request(
        self, method: str, headers: Mapping[str, str], body: bytes, seconds: float | None
    ) -> Iterator[HttpAnswer]:
        """Raises ServerFailed. We follow a redirect, since a client that did so would go round us."""
        url = self.url
        for _ in range(_MOST_REDIRECTS):
            try:
                prepared = requests.PreparedRequest()
                prepared.prepare(method, url, {**headers, "Accept-Encoding": "identity"}, data=body)
                response = self._adapter.send(prepared, timeout=(_CONNECT_SECONDS, seconds), **web.route_to(url))
            except (requests.RequestException, ValueError) as error:
                raise ConnectionLost(f"gave no answer: {web.root_cause(error)}") from None
            with closing(HttpAnswer(response)) as answer:
                if answer.status // 100 != 3:
                    yield answer
                    return
            moved = urljoin(url, answer.headers.get("Location", ""))
            if answer.status not in (307, 308) or not web.same_origin(url, moved):
                break
            url = moved
        raise ServerFailed(f"redirects to {masking.shown_url(moved)}. If that is right, use that URL")

    def read_body(self, answer: HttpAnswer, sent: bytes) -> bytes:
        """What to pass on, of an answer that is no stream."""
        body, is_accepted = answer.body(), answer.status // 100 == 2
        # An error need not carry its request's id.
        with suppress(ValueError):
            body = self.from_server(body)
            if is_accepted:
                return body
        if answer.status >= 500 and self.awaited_in(sent) and self.unanswered():
            raise ServerFailed(f"gave HTTP {answer.status}: {_shown(body)}")
        if answer.status == 200 and self.awaited_in(sent):
            raise _unreadable(body)
        for request in () if is_accepted else self.awaited_in(sent):
            self.from_server(messages.encoded(messages.error_for(request, f"HTTP {answer.status}: {_shown(body)}")))
        return body

    def read_event(self, event: Event) -> Event | None:
        """What to pass on."""
        if event.field(b"event") not in (b"", b"message") or not (data := event.field(b"data")).strip():
            return event
        try:
            onward = self.from_server(data)
        except ValueError:
            raise _unreadable(data) from None
        if not onward:
            return None
        return event if onward is data else event.with_data(onward)

    def send(self, message: Json, seconds: float) -> None:
        of_any_request = (pair for pair in self.headers.items() if not pair[0].lower().startswith(_OF_ONE_REQUEST))
        headers = CaseInsensitiveDict(of_any_request)
        headers.update({"Content-Type": "application/json", "Accept": "application/json, text/event-stream"})
        headers.update(self.headers_for(message))
        try:
            with self.request("POST", headers, sent := messages.encoded(message), seconds) as answer:
                if SESSION in answer.headers:
                    self.headers[SESSION] = answer.headers[SESSION]
                if not answer.is_stream:
                    self.read_body(answer, sent)
                    return
                for event in answer.events():
                    if (onward := self.read_event(event)) and (data := onward.field(b"data")):
                        self.deliver(data)
                    if not self.awaited_in(sent):
                        return
                raise ServerFailed("ended its stream with no answer")
        except ServerFailed as error:
            self.give_up(str(error))

    def hang_up(self) -> None:
        if SESSION in self.headers and not self.failure:
            headers = {**self.headers, **self.headers_for({})}
            with suppress(ServerFailed), self.request("DELETE", headers, b"", limits.START_SECONDS):
                pass

    def headers_for(self, message: Json) -> dict[str, str]:
        """Since 2026-07-28, headers repeat parts of the body."""
        if not self.era or "method" not in message:
            return {"MCP-Protocol-Version": self.version} if self.version else {}
        params = messages.part(message, "params")
        headers = {"MCP-Protocol-Version": self.era[messages.VERSION_KEY], "Mcp-Method": message["method"]}
        if message["method"] == "tools/call":
            headers["Mcp-Name"] = params["name"]
            schema = messages.part(self.server.tools.get(params["name"], {}), "inputSchema")
            headers |= _repeated_arguments(schema, params["arguments"])
        return {name: _as_header(value) for name, value in headers.items()}


def _repeated_arguments(schema: Json, value: Any) -> Json:
    if not isinstance(value, dict):
        name = schema.get("x-mcp-header")
        return {f"Mcp-Param-{name}": value} if name and value is not None else {}
    properties = messages.part(schema, "properties")
    headers: Json = {}
    for key, item in value.items():
        headers |= _repeated_arguments(messages.part(properties, key), item)
    return headers


def _as_header(value: Any) -> str:
    text = jsontext.as_text(value)
    is_plain = text.isascii() and text.isprintable() and text == text.strip() and not text.startswith("=?base64?")
    return text if is_plain else f"=?base64?{b64encode(text.encode()).decode()}?="
