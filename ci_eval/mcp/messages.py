"""JSON-RPC, as MCP uses it."""

from typing import Any, NamedTuple

from ci_eval.formats.base import Json
from ci_eval.text import jsontext

META_PREFIX = "io.modelcontextprotocol/"
# Since 2026-07-28, each request states its version under this key of `_meta`.
VERSION_KEY = f"{META_PREFIX}protocolVersion"
PARSE_ERROR, NO_SUCH_METHOD, INTERNAL_ERROR = -32700, -32601, -32603


class Packet(NamedTuple):
    """What one line, body or event holds."""

    messages: list[Json]
    is_batch: bool = False

    def encoded(self) -> bytes:
        return jsontext.dump(self.messages if self.is_batch else self.messages[0]).encode() if self.messages else b""


def parse(data: bytes) -> Packet:
    """Raises ValueError. With a repeated key, the other side might read another call than we do."""
    value = jsontext.parse(data.decode("utf-8-sig", "replace"), jsontext.UNAMBIGUOUS)
    packet = Packet(value, is_batch=True) if isinstance(value, list) else Packet([value])
    if not all(map(_is_message, packet.messages)):
        raise ValueError("it is no request, notification or response")
    return packet


def _is_message(value: Any) -> bool:
    if not isinstance(value, dict) or "jsonrpc" not in value:
        return False
    return isinstance(value["method"], str) if "method" in value else "result" in value or "error" in value


def part(value: Json, key: str) -> Json:
    """The object under a key, or an empty one."""
    found = value.get(key)
    return found if isinstance(found, dict) else {}


def id_of(message: Json) -> str:
    return jsontext.dump(message.get("id"))


def is_request(message: Json) -> bool:
    return "method" in message and "id" in message


def era_of(request: Json) -> Json:
    """What a request says of its client's version and capabilities. It is empty in the era of `initialize`."""
    meta = part(part(request, "params"), "_meta")
    return {key: value for key, value in meta.items() if key.startswith(META_PREFIX)} if VERSION_KEY in meta else {}


def result_for(request: Json, result: Json) -> Json:
    kind = {"resultType": "complete"} if era_of(request) else {}
    return {"jsonrpc": "2.0", "id": request.get("id"), "result": result | kind}


def error_for(request: Json, words: str, code: int = INTERNAL_ERROR) -> Json:
    return {"jsonrpc": "2.0", "id": request.get("id"), "error": {"code": code, "message": words}}


def encoded(message: Json) -> bytes:
    return Packet([message]).encoded()
