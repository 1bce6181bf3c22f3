"""What our servers on loopback share, which pass an agent's HTTP requests on."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import Any

from ci_eval import limits

# These describe one connection, so each side has its own.
_HOP_BY_HOP = {"connection", "keep-alive", "transfer-encoding", "te", "trailer", "upgrade", "host", "expect"}
_HOP_BY_HOP |= {"proxy-connection", "proxy-authorization", "http2-settings"}


def end_to_end(headers: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    return [(name, value) for name, value in headers if name.lower() not in _HOP_BY_HOP]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments: Any) -> None:
        pass

    def body(self) -> bytes:
        """It is cut off soon after the limit."""
        if "chunked" not in self.headers.get("Transfer-Encoding", "").lower():
            return self.rfile.read(min(int(self.headers.get("Content-Length") or 0), limits.FILE_BYTES + 1))
        body = bytearray()
        while len(body) <= limits.FILE_BYTES and (size := int(self.rfile.readline().partition(b";")[0], 16)):
            body += self.rfile.read(size)
            self.rfile.readline()
        while self.rfile.readline().strip():  # trailers
            pass
        return bytes(body)

    def send(self, status: int, headers: Mapping[str, str], body: bytes) -> None:
        self._send_head(status, {**headers, "Content-Length": str(len(body))})
        with suppress(OSError):
            self.wfile.write(body)

    def begin_chunks(self, status: int, headers: Mapping[str, str]) -> None:
        self._send_head(status, {**headers, "Transfer-Encoding": "chunked"})

    def write_chunk(self, data: bytes) -> None:
        """An empty one is the last."""
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def _send_head(self, status: int, headers: Mapping[str, str]) -> None:
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        if self.close_connection:
            self.send_header("Connection", "close")
        with suppress(OSError):
            self.end_headers()
