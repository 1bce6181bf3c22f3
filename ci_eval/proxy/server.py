"""A proxy on loopback between agents and their models. It forwards bytes as they arrive, and retries nothing."""

import re
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote

import requests

from ci_eval import limits
from ci_eval.errors import CapReached
from ci_eval.evidence.exchange import Exchange, narrowed_encodings
from ci_eval.proxy.route import ProxyRoute
from ci_eval.system import web
from ci_eval.text import credentials, jsontext

# These describe one connection, so each side has its own.
_HOP_BY_HOP = {"connection", "keep-alive", "transfer-encoding", "te", "trailer", "upgrade", "host", "expect"}
_HOP_BY_HOP |= {"proxy-connection", "proxy-authorization"}
_CONNECT_SECONDS = 30


class Proxy(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, addresses: Mapping[str, str], seconds: float) -> None:
        """`addresses` has each provider's URL. No request waits longer than `seconds` for its next bytes."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.addresses, self.seconds = addresses, seconds
        self.host = f"127.0.0.1:{self.server_address[1]}"
        self.routes: dict[str, ProxyRoute] = {}
        self.adapter = web.SystemTrust(pool_maxsize=limits.CONCURRENCY)
        threading.Thread(target=self._accept, daemon=True).start()

    def server_bind(self) -> None:
        # The base class would also look up the machine's name, which can take seconds.
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()

    def _accept(self) -> None:
        with suppress(OSError):  # It was closed.
            while True:
                self.process_request(*self.get_request())

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client that hangs up is no news. Its exchange shows that it did not end."""

    def new_route(self) -> ProxyRoute:
        route = ProxyRoute(self.host, self.addresses, lambda token: self.routes.pop(token, None))
        self.routes[route.token] = route
        return route

    def close(self) -> None:
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        self.socket.close()
        self.adapter.close()


class _Handler(BaseHTTPRequestHandler):
    server: Proxy
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments: Any) -> None:
        pass

    def relay(self) -> None:
        token, _, rest = self.path.removeprefix("/").partition("/")
        provider = rest.partition("?")[0].partition("/")[0]
        route, below = self.server.routes.get(token), rest.removeprefix(provider)
        if not route or provider not in self.server.addresses or self.headers["Host"] != self.server.host:
            return self._refuse(404, "ci-eval did not give out this address.")
        if ".." in re.split(r"[/\\;]", unquote(unquote(below.partition("?")[0]))):
            return self._refuse(400, "ci-eval forwards only below the URL in `observe`.")
        headers = {name: ", ".join(self.headers.get_all(name, [])) for name in self.headers}
        exchange = Exchange(self.command, _joined(self.server.addresses[provider], below), headers, below=below)
        with route.carry(exchange) as (role, cassette):
            if self.headers["Upgrade"]:
                exchange.failure = "ci-eval cannot observe a WebSocket."
                return self._refuse(400, exchange.failure)
            exchange.body = self._body()
            credentials.remember(exchange.request)
            try:
                stored = cassette.recall(role, exchange)
            except CapReached as cap:
                exchange.cap = cap
                # Clients retry a 429, and give up on this.
                return self._refuse(402, str(cap))
            if stored:
                exchange.take_stored(stored)
                return self._send(200, exchange.media_type, exchange.received)
            self._forward(exchange, lambda: cassette.keep(role, exchange))
        return None

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = do_OPTIONS = relay

    def _body(self) -> bytes:
        if "chunked" not in self.headers.get("Transfer-Encoding", "").lower():
            return self.rfile.read(min(int(self.headers.get("Content-Length") or 0), limits.FILE_BYTES))
        body = bytearray()
        while len(body) < limits.FILE_BYTES and (size := int(self.rfile.readline().partition(b";")[0], 16)):
            body += self.rfile.read(size)
            self.rfile.readline()
        while self.rfile.readline().strip():  # trailers
            pass
        return bytes(body)

    def _forward(self, exchange: Exchange, finish: Callable[[], None]) -> None:
        request, started = requests.PreparedRequest(), time.perf_counter()
        request.method, request.url, request.body = exchange.method, exchange.url, exchange.body or None
        request.headers = requests.structures.CaseInsensitiveDict(_end_to_end(exchange.headers.items()))
        if exchange.body:
            request.headers["Content-Length"] = str(len(exchange.body))
        request.headers["Accept-Encoding"] = narrowed_encodings(self.headers.get("Accept-Encoding", ""))
        try:
            timeout = _CONNECT_SECONDS, self.server.seconds
            response = self.server.adapter.send(request, timeout=timeout, **web.route_to(exchange.url))
        except Exception as error:
            exchange.failure, exchange.unreached = web.root_cause(error), web.is_unsent(error)
            exchange.is_lost = exchange.unreached or web.is_lost(error)
            finish()
            return self._refuse(502, f"ci-eval could not reach the model: {exchange.failure}")
        with response:
            exchange.status, exchange.answer_headers = response.status_code, dict(response.headers.lower_items())
            for data, is_last in self._framed(response.raw, exchange):
                if is_last:
                    # Before the agent has it all, so that its next request finds this one counted.
                    exchange.seconds = time.perf_counter() - started
                    finish()
                # The answer is paid for, so it is read to its end even if the agent has gone.
                with suppress(OSError):
                    self.wfile.write(data)
        return None

    def _framed(self, raw: Any, exchange: Exchange) -> Iterator[tuple[bytes, bool]]:
        """What to send the agent, and whether it completes the response."""
        is_chunked = raw.length_remaining is None and self.request_version != "HTTP/1.0"
        self.close_connection |= raw.length_remaining is None and not is_chunked
        lines = [
            f"HTTP/1.1 {raw.status} {raw.reason or ''}",
            *(f"{n}: {v}" for n, v in _end_to_end(raw.headers.items())),
        ]
        lines += ["Transfer-Encoding: chunked"] if is_chunked else []
        yield "\r\n".join([*lines, "", ""]).encode("latin-1", "replace"), False
        try:
            while piece := raw.read1(2**16, decode_content=False):
                exchange.receive(piece)
                if raw.length_remaining == 0:
                    exchange.ended = True
                    yield piece, True
                    return
                yield b"%x\r\n%s\r\n" % (len(piece), piece) if is_chunked else piece, False
        except Exception as error:
            # With no last chunk, the agent learns that the response was cut.
            exchange.failure, exchange.is_lost, self.close_connection = web.root_cause(error), web.is_lost(error), True
            yield b"", True
        else:
            exchange.ended = True
            yield b"0\r\n\r\n" if is_chunked else b"", True

    def _refuse(self, status: int, message: str) -> None:
        self.close_connection = True
        self._send(status, "application/json", jsontext.dump({"error": {"message": message}}).encode())

    def _send(self, status: int, media_type: str, body: bytes | bytearray) -> None:
        self.send_response_only(status)
        self.send_header("Content-Type", media_type)
        self.send_header("Content-Length", str(len(body)))
        if self.close_connection:
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)


def _end_to_end(headers: Any) -> list[tuple[str, str]]:
    return [(name, value) for name, value in headers if name.lower() not in _HOP_BY_HOP]


def _joined(address: str, below: str) -> str:
    """The address may have a query of its own, such as Azure's api-version."""
    (base, _, own), (path, _, query) = address.partition("?"), below.partition("?")
    query = "&".join(filter(None, [own, query]))
    return base.rstrip("/") + path + (f"?{query}" if query else "")
