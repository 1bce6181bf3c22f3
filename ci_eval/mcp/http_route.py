"""The URL that stands in for a server's."""

import socket
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from urllib.parse import urljoin, urlsplit
from uuid import uuid4

from requests.structures import CaseInsensitiveDict

from ci_eval import limits
from ci_eval.mcp import messages
from ci_eval.mcp.calls import Calls, Server
from ci_eval.mcp.events import Event
from ci_eval.mcp.http import SESSION, ConnectionLost, HttpAnswer, HttpLink, ServerFailed
from ci_eval.mcp.listener import Listener
from ci_eval.mcp.route import Route
from ci_eval.system import serving, web
from ci_eval.text import credentials

# They describe a body that we may have changed.
_OF_BODY = "content-length", "content-encoding"


def serve(connection: socket.socket, listener: Listener) -> None:
    _Handler(connection, connection.getpeername(), listener)  # type: ignore[arg-type]


class HttpRoute(Route):
    def __init__(
        self, server: Server, calls: Calls, seconds: float, listener: Listener, url: str, adapter: web.SystemTrust
    ) -> None:
        super().__init__(server, calls, seconds, listener)
        self.url, self._adapter = url, adapter
        # Some clients choose the transport of 2024-11-05 by this ending.
        ending = "sse" if urlsplit(url).path.rstrip("/").endswith("/sse") else "mcp"
        self.address = f"http://127.0.0.1:{listener.port}/{self.token}/{ending}"
        self.sessions: dict[str, HttpLink] = {}
        # The addresses that a server of 2024-11-05 gives out for posts, by the last part of ours for each.
        self.endpoints: dict[str, HttpLink] = {}
        self._latest: HttpLink | None = None

    def link_for(self, session: str | None, query: str) -> HttpLink:
        if not session or not (link := self.sessions.get(session)):
            url = self.url + ("&" if "?" in self.url else "?") + query if query else self.url
            link = HttpLink(self.server, self.calls, self.seconds, url, self._adapter)
            link = self.sessions.setdefault(session, link) if session else link
        self.add(link)
        return link

    def share_cancellations(self, sent: bytes) -> None:
        """With no session, a request and its cancellation come on two links."""
        if b"cancelled" in sent:
            packet = messages.parse(sent)
            for link in self.links:
                if isinstance(link, HttpLink) and SESSION not in link.headers and link not in self.endpoints.values():
                    link.note_cancellations(packet)

    def finish(self, link: HttpLink) -> None:
        """With no session, nothing says that a client has left. So its last request to succeed stands for it."""
        done = link
        if link.is_reached and not link.unanswered():
            done, self._latest = self._latest or link, link
        if done is not self._latest and not done.unanswered():
            self.remove(done)


class _Handler(serving.Handler):
    server: Listener  # type: ignore[assignment]
    _has_begun = False

    def relay(self) -> None:
        path, _, query = self.path.partition("?")
        token, _, ending = path.removeprefix("/").partition("/")
        route: HttpRoute | None = self.server.routes.get(token)
        if not route or self.headers["Host"] not in (f"127.0.0.1:{self.server.port}", f"localhost:{self.server.port}"):
            self.close_connection = True
            return self.send(404, {}, b"ci-eval did not give out this address.")
        headers = CaseInsensitiveDict(_passed(self.headers.items()))
        credentials.remember({"headers": dict(headers)})
        link = route.endpoints.get(ending) or route.link_for(headers.get(SESSION), query)
        self._has_begun, self._writing = False, threading.Lock()
        try:
            self._exchange(route, link, headers, is_endpoint=ending in route.endpoints)
        except ServerFailed as error:
            self._report(link, error)
        if SESSION not in link.headers and link not in route.endpoints.values():
            route.finish(link)
        return None

    do_GET = do_POST = do_DELETE = do_OPTIONS = do_HEAD = relay

    def _exchange(self, route: HttpRoute, link: HttpLink, headers: Mapping[str, str], *, is_endpoint: bool) -> None:
        body = self.body()
        if self.command == "DELETE" and link.is_reached:
            link.list_tools(limits.START_SECONDS)
            link.has_left = True
            route.sessions.pop(headers.get(SESSION, ""), None)
        if body:
            link.headers = CaseInsensitiveDict(headers)
            body, answered = link.from_client(body)
            if SESSION not in headers and not is_endpoint:
                route.share_cancellations(body)
            if not body and answered and not is_endpoint:
                return self.send(200, {"Content-Type": "application/json"}, answered)
            if not body:
                link.deliver(answered)
                return self.send(202, {}, b"")
        with link.request(self.command, headers, body, None) as answer:
            if (session := answer.headers.get(SESSION)) and SESSION not in headers:
                link.headers[SESSION] = session
                route.sessions[session] = link
            if not answer.is_stream:
                return self.send(answer.status, _passed(answer.headers.items()), link.read_body(answer, body))
            self._pass_events(route, link, answer)
        # In a session, the client may take up the stream again.
        if SESSION not in link.headers and (request := link.unanswered()):
            raise ServerFailed(f"had not answered {request} when the connection ended")
        return self._write(b"")

    def _pass_events(self, route: HttpRoute, link: HttpLink, answer: HttpAnswer) -> None:
        self.begin_chunks(answer.status, _passed(answer.headers.items()))
        self._has_begun = True
        threading.Thread(target=self._when_hung_up, args=[answer.cut], daemon=True).start()
        is_only_stream = False
        for event in answer.events():
            if event.field(b"event") == b"endpoint":
                is_only_stream, event = True, self._with_our_endpoint(route, link, event)
            if onward := link.read_event(event):
                self._write(onward.raw)
        link.has_left |= is_only_stream

    def _with_our_endpoint(self, route: HttpRoute, link: HttpLink, event: Event) -> Event:
        """In the transport of 2024-11-05, the client posts there, and every answer comes on this stream."""
        url = urljoin(link.url, event.field(b"data").decode(errors="replace"))
        if not web.same_origin(url, link.url):
            raise ServerFailed("asks for posts to another host")
        link.url, link.deliver = url, self._write_message
        route.endpoints[ending := uuid4().hex] = link
        return event.with_data(f"/{route.token}/{ending}".encode())

    def _when_hung_up(self, then: Callable[[], None]) -> None:
        """That is how a client cancels a request, and how it ends a stream."""
        with suppress(OSError):
            if self.connection.recv(1, socket.MSG_PEEK):
                return
        then()

    def _write_message(self, data: bytes) -> None:
        if data:
            self._write(Event(b"event: message").with_data(data).raw)

    def _write(self, data: bytes) -> None:
        with self._writing, suppress(OSError, ValueError):
            self.write_chunk(data)

    def _report(self, link: HttpLink, error: ServerFailed) -> None:
        # A stream on which nothing is awaited may break, and the client opens another.
        may_break = link.has_cancelled or (self.command != "POST" and (link.is_reached or self._has_begun))
        is_idle = may_break and not link.unanswered()
        answers = [] if is_idle and isinstance(error, ConnectionLost) else link.fail(str(error))
        self.close_connection = True
        if self._has_begun:
            for answer in answers:
                self._write_message(messages.encoded(answer))
            self._write(b"")
        else:
            packet = messages.Packet(answers, is_batch=len(answers) > 1)
            self.send(200 if answers else 502, {"Content-Type": "application/json"}, packet.encoded())


def _passed(headers: Iterable[tuple[str, str]]) -> dict[str, str]:
    return {name: value for name, value in serving.end_to_end(headers) if name.lower() not in _OF_BODY}
