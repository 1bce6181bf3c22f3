"""One file from the style, some scripts and their data."""

import base64
import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

_ASSETS = Path(__file__).parent
_SHARED = "dom.js", "address.js", "search.js", "differences.js", "conversation.js", "changes.js", "trials.js"


def build(scripts: Sequence[str], data: dict[str, Any]) -> str:
    script = "\n".join(['"use strict";', *map(_asset, (*_SHARED, *scripts))])
    parts = {
        "style": _asset("page.css"),
        "script": script,
        "hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "data": encode(data).decode(),
    }
    return re.sub(r"\{\{ (\w+) \}\}", lambda match: parts[match[1]], _asset("page.html"))


def encode(value: Any) -> bytes:
    """With no "<" left, nothing in the data can end its element. With no "##", it is harmless in a CI log."""
    return msgspec.json.encode(value).replace(b"<", b"\\u003c").replace(b"##", b"#\\u0023")


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")
