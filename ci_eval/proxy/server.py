"""A proxy on loopback between agents and their models. It forwards bytes as they arrive, and retries nothing."""

import re
import selectors
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from http.server import ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote

from ci_eval import limits
from ci_eval.errors import CapReached
from ci_eval.evidence.exchange import Exchange
from ci_eval.proxy.route import Asker, ProxyRoute
from ci_eval.proxy.stream_usage import lacks_usage, with_usage_moved
from ci_eval.proxy.upstream import Upstream, as_addressed
from ci_eval.reuse.cassette import Cassette
from ci_eval.system import serving, web
from ci_eval.text import jsontext

_NO_KEY = "This request has no stored answer, and no key is set. Where it is set, run `ci-eval check --record`."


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

    def new_route(self, outside: Cassette | None = None) -> ProxyRoute:
        route = ProxyRoute(self.host, self.addresses, lambda token: self.routes.pop(token, None), outside)
        self.routes[route.token] = route
        return route

    def close(self) -> None:
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        self.socket.close()
        self.adapter.close()


class _Handler(serving.Handler):
    server: Proxy

    def relay(self) -> None:
        token, _, rest = self.path.removeprefix("/").partition("/")
        provider = rest.partition("?")[0].partition("/")[0]
        route, below = self.server.routes.get(token), rest.removeprefix(provider)
        if not route or provider not in self.server.addresses or self.headers["Host"] != self.server.host:
            return self._refuse(404, "ci-eval did not give out this address.")
        if ".." in re.split(r"[/\\;]", unquote(unquote(below.partition("?")[0]))):
            return self._refuse(400, "ci-eval forwards only below the URL in `observe`.")
        if self.headers["Upgrade"] and self.headers["Upgrade"].lower() != "h2c":
            # Clients such as Codex then fall back to HTTP.
            return self._refuse(426, "ci-eval cannot observe a WebSocket. Use HTTP.")
        if provider == "openai" and self.headers["api-key"] and "azure" in self.server.addresses:
            # Azure's client for Node prefers OpenAI's variable to its own.
            provider, below = "azure", f"/openai{below}"
        address = self.server.addresses[provider]
        headers = {name: route.keys.in_header(", ".join(self.headers.get_all(name, []))) for name in self.headers}
        exchange = Exchange(self.command, _joined(address, route.keys.in_url(below)), headers, below=below)
        with route.carry(exchange, self._has_hung_up) as asker:
            exchange.body = self.body()
            if len(exchange.body) > limits.FILE_BYTES:
                return self._refuse(413, f"ci-eval forwards at most {limits.FILE_BYTES // limits.MIB} MiB.")
            if fault := route.fault_in(exchange):
                return self._refuse(400, fault)
            route.tell_of_results(exchange)
            return self._answer(exchange, asker, {address: f"{route.url}/{provider}"})

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = do_OPTIONS = relay

    def _answer(self, exchange: Exchange, asker: Asker, own_addresses: Mapping[str, str]) -> None:
        role, cassette = asker
        try:
            stored = cassette.recall(role, exchange, self._has_hung_up)
        except CapReached as cap:
            exchange.cap = cap
            # Clients retry a 429, and give up on this.
            self._refuse(402, str(cap) or _NO_KEY)
            return
        if not stored:
            upstream = Upstream(exchange, self.server.adapter, self.server.seconds)
            self._forward(upstream, own_addresses, lambda: cassette.keep(role, exchange))
        elif stored.is_abandoned:
            self.close_connection = True
        else:
            exchange.take_stored(stored)
            pieces = [bytes(exchange.received)]
            body = b"".join(with_usage_moved(pieces) if lacks_usage(exchange) else pieces)
            self.send(exchange.status, dict(as_addressed(exchange.answer_headers.items(), own_addresses)), body)

    def _has_hung_up(self) -> bool:
        try:
            with selectors.DefaultSelector() as selector:
                selector.register(self.connection, selectors.EVENT_READ)
                return bool(selector.select(0)) and not self.connection.recv(1, socket.MSG_PEEK)
        except (OSError, ValueError):
            return True

    def _forward(self, upstream: Upstream, own_addresses: Mapping[str, str], finish: Callable[[], None]) -> None:
        exchange = upstream.exchange
        with closing(upstream):
            if not upstream.send():
                finish()
                return self._refuse(502, f"ci-eval could not reach the model: {exchange.failure}")
            exchange.is_abandoned = self._has_hung_up()
            is_chunked = not upstream.has_length and self.request_version != "HTTP/1.0"
            self.close_connection |= not upstream.has_length and not is_chunked
            lines = [upstream.status_line, *(f"{name}: {value}" for name, value in upstream.headers(own_addresses))]
            lines += ["Transfer-Encoding: chunked"] if is_chunked else []
            self._write("\r\n".join([*lines, "", ""]).encode("latin-1", "replace"))
            last = b""
            for piece in filter(None, upstream.pieces()):
                framed = b"%x\r\n%s\r\n" % (len(piece), piece) if is_chunked else piece
                if exchange.ended:
                    last += framed
                else:
                    self._write(framed)
        # Before the agent has it all, so that its next request finds this one counted.
        finish()
        # With no last chunk, the agent learns that the response was cut.
        self.close_connection |= not exchange.ended
        return self._write(last + (b"0\r\n\r\n" if is_chunked and exchange.ended else b""))

    def _write(self, data: bytes) -> None:
        # The answer is paid for, so it is read to its end even if the agent has gone.
        with suppress(OSError):
            self.wfile.write(data)

    def _refuse(self, status: int, message: str) -> None:
        self.close_connection = True
        self.send(status, {"Content-Type": "application/json"}, jsontext.dump({"error": {"message": message}}).encode())


def _joined(address: str, below: str) -> str:
    """The address may have a query of its own, such as Azure's api-version."""
    (base, _, own), (path, _, query) = address.partition("?"), below.partition("?")
    query = "&".join(filter(None, [own, query]))
    return base.rstrip("/") + path + (f"?{query}" if query else "")
