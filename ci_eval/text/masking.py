"""The secrets that this process knows, and their removal from text."""

import binascii
import json
import re
from collections.abc import Mapping
from urllib.parse import quote, quote_plus

MASK = "***"
_SHORTEST = 8
_NAMES = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
# The Action's `key` input, which only names a comment.
_ACTION_KEY = "INPUT_KEY"

# Each well-known shape as its prefix and what follows. A search for the prefix is far quicker than for the pattern.
_SHAPES = {
    "sk-": r"(?=[\w-]{0,200}[0-9A-Z])[\w-]{20,}",
    **dict.fromkeys(["sk_live_", "sk_test_", "rk_live_"], r"[A-Za-z0-9]{16,}"),
    **dict.fromkeys(["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"], r"\w{20,}"),
    **dict.fromkeys(["hf_", "gsk_", "npm_", "xai-"], r"[A-Za-z0-9]{30,}"),
    **dict.fromkeys(["AKIA", "ASIA"], r"[A-Z0-9]{16}\b"),
    "AIza": r"[\w-]{30,}",
    "glpat-": r"[\w-]{20,}",
    "xox": r"[abeprs]-[A-Za-z0-9-]{10,}",
    "eyJ": r"[\w-]{8,4000}\.eyJ[\w-]{8,}\.[\w-]{8,}",
    "-----BEGIN ": r"[A-Z ]{0,20}PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]{0,20}PRIVATE KEY-----|\Z)",
}
_values: list[str] = []


def add_environment(environment: Mapping[str, str]) -> None:
    for name, value in environment.items():
        if len(value.strip()) >= _SHORTEST and _NAMES.search(name) and name != _ACTION_KEY:
            add(value)


def add(secret: str) -> None:
    secret = secret.strip().encode(errors="replace").decode()
    if len(secret) < 4 or secret in _values:
        return
    forms = {secret, quote(secret, safe=""), quote(secret), quote_plus(secret), repr(secret)[1:-1]}
    # A message may quote a JSON reply that holds a tool's JSON result.
    for _ in range(3):
        forms |= {json.dumps(form, ensure_ascii=escape)[1:-1] for form in forms for escape in (True, False)}
    forms |= {line.strip() for line in secret.splitlines() if len(line.strip()) >= _SHORTEST}
    if len(secret) >= _SHORTEST:
        forms.add(binascii.b2a_base64(secret.encode(), newline=False).decode().rstrip("="))
    # Longest first, so that one secret inside another leaves no remainder.
    _values[:] = sorted(forms.union(_values), key=len, reverse=True)


def clues() -> list[str]:
    """Text without any of these holds no secret."""
    return [*_values, *_SHAPES]


def mask(text: str) -> str:
    for prefix, rest in _SHAPES.items():
        if prefix in text:
            # The prefix starts a word, or follows an escape such as \n or %3D.
            text = re.sub(rf"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{{2}})){prefix}{rest}", MASK, text)
    for value in _values:
        if value in text:
            whole_words = len(value) < _SHORTEST
            text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", MASK, text) if whole_words else text.replace(value, MASK)
    return text
