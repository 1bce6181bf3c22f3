"""Images, sound and files in Base64, which are stored as their size and digest."""

import re
from hashlib import blake2b

KEYS = "data", "file_data", "b64_json", "base64", "blob", "bytes"
_BASE64 = r"[A-Za-z0-9+/_-]{256,}={0,2}"
_ATTACHMENT = re.compile(rf"""(;base64,|["'](?:{"|".join(KEYS)})\\*["']\s?:\s?\\*["'])({_BASE64})""")
_CLUES = '"data', "'data", "_data", "b64_json", "base64", "blob", "bytes"


def has_any(text: str) -> bool:
    return any(clue in text for clue in _CLUES) and bool(_ATTACHMENT.search(text))


def shortened(text: str, key: str = "") -> str:
    if key in KEYS and re.fullmatch(_BASE64, text):
        return _described(text)
    return _ATTACHMENT.sub(lambda match: match[1] + _described(match[2]), text)


def _described(encoded: str) -> str:
    size = len(encoded.rstrip("=")) * 3 // 4
    return f"({size} bytes, digest {blake2b(encoded.encode(), digest_size=8).hexdigest()})"
