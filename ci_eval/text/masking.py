"""The secrets that this process knows, and their removal from text."""

import binascii
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from urllib.parse import quote, quote_plus, unquote

from ci_eval.text import secret_keys, spellings

MASK = "***"
_SHORTEST = 8
# Matched against a name's words, joined by _. So KEYCLOAK_REALM is no secret, and PGPASSWORD is one.
_SECRET_NAME = (
    r"((?<!MON|TUR|DON|HOC|JOC|HOT)(?<!WHIS)KEY|TOKEN|SECRET|PASS(WORD|WD|PHRASE))S?\d*(_|$)"
    r"|_(PASS|PWD|DSN)$|AUTH(ORIZATION)?$|CREDENTIAL|WEBHOOK"
)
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
# A password in a URL or a connection string, under the clues that its pattern needs. It is the second group.
_IN_URL = r"""(://[^\s/:@"'\\]{0,200}:)([^\s/"\\]{1,500})(?=@[\w\[])"""
_IN_SETTINGS = (
    r"""(?i)((?:[;?&]\s?|=[^\s=]{1,200} )(?:password|pwd|AccountKey|SharedAccessKey)=)"""
    r"""(\{[^}\n]{1,500}\}|'[^'\n]{1,500}'|[^\s;&"'\\]{1,500})"""
)
_PASSWORDS = {"://": _IN_URL, **dict.fromkeys(["ssword=", "SSWORD=", "wd=", "WD=", "tKey=", "sKey="], _IN_SETTINGS)}
_BASIC = "Basic ", "basic "
# A password in settings has a key, and so a clue of `secret_keys`.
_CLUES = *_SHAPES, "://", *_BASIC

# With more secrets than this, as when each trial has a token of its own, a text is not searched for each in turn.
_FEW = 200
_ENDING = 4
_LONGEST_PIECE = 200
# What all of a provider's keys begin with, and its manual shows, such as `sk-ant-api03-`.
_COMMON_START = r"[a-z]+([-_][a-z]+\d{0,2})+[-_]?"

_values: set[str] = set()
_by_start: defaultdict[str, set[str]] = defaultdict(set)
_by_ending: defaultdict[str, set[str]] = defaultdict(set)
# Those that an encoder may spell in a way of its own, each with the part that it would leave as it is.
_plain_parts: dict[str, str] = {}
# What variables put into the path of a URL.
_in_urls: list[str] = []
# Names that a manifest spells out, and that happen to hold a secret's text.
_kept: list[str] = []


def is_secret_name(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[^A-Za-z0-9]+", "_", name).upper()
    return name != _ACTION_KEY and bool(re.search(_SECRET_NAME, words))


def add_environment(environment: Mapping[str, str]) -> None:
    for name, value in environment.items():
        if len(value.strip()) >= _SHORTEST and is_secret_name(name):
            for secret in value, *_secrets_inside(value):
                add(secret)
        add_passwords_in(value)


def _secrets_inside(value: str) -> list[str]:
    """An agent uses only a part of a list of keys, of `Bearer TOKEN`, of `user:key` or of credentials in JSON."""
    if value.lstrip().startswith("{"):
        return [part for part in secret_keys.in_json(value) if len(part) >= _SHORTEST]
    if "://" in value or value.startswith("arn:"):  # An address, whose parts name a host, a region or the like.
        return []
    return list(filter(secret_keys.looks_random, re.split(r"""[\s,;:|"'\[\]]+""", value)))


def add_passwords_in(text: str) -> None:
    """So that they are masked wherever else they turn up."""
    for password in _passwords_in(text):
        add(password)


def _passwords_in(text: str) -> list[str]:
    patterns = {pattern for clue, pattern in _PASSWORDS.items() if clue in text}
    found = [match[2] for pattern in patterns for match in re.finditer(pattern, text)]
    return [form for password in found for form in (password.strip("{}'"), unquote(password)) if len(form) >= _SHORTEST]


def add(secret: str) -> None:
    secret = secret.strip().encode(errors="replace").decode()
    if len(secret) < _ENDING or secret in _values:
        return
    if len(secret) >= _SHORTEST and spellings.has_other_spellings(secret):
        _plain_parts[secret] = part = spellings.plain_part(secret)
        _by_ending[part[-_ENDING:] if len(part) >= _ENDING else ""].add(secret)
    for form in _forms_of(secret):
        _by_start[form[:_SHORTEST]].add(form)
        _by_ending[form[-_ENDING:]].add(form)
        _values.add(form)


def _values_in(text: str) -> list[str]:
    """Longest first, so that one secret inside another leaves no remainder."""
    if len(_values) <= _FEW:
        candidates = list(_values)
    else:
        endings = {text[start : start + _ENDING] for start in range(len(text) + 1)}
        candidates = [value for ending in endings for value in list(_by_ending.get(ending, ()))]
    found = {value for value in candidates if value in text}
    for secret in _plain_parts.keys() & candidates:
        if _plain_parts[secret] in text:
            found.update(spellings.found_in(text, secret))
    # Secrets also begin with what anyone may write, such as `https://...`.
    pieces = (piece for piece in _cut_pieces_in(text) if not re.fullmatch(_COMMON_START, piece))
    found.update(piece for piece in pieces if secret_keys.looks_random(piece, _SHORTEST))
    return sorted(found, key=lambda value: (-len(value), value))


def _cut_pieces_in(text: str) -> Iterator[str]:
    """A secret's start before an ellipsis, or its end after one. A library's error may cut a long value so."""
    for before, after in pairwise(text.replace("…", "...").split("...")):
        start, end = before[-_LONGEST_PIECE:].rpartition(" ")[2], after[:_LONGEST_PIECE].partition(" ")[0]
        for piece in (start[-length:] for length in range(_SHORTEST, len(start) + 1)):
            if any(value.startswith(piece) for value in list(_by_start.get(piece[:_SHORTEST], ()))):
                yield piece
        for piece in (end[:length] for length in range(_SHORTEST, len(end) + 1)):
            if any(value.endswith(piece) for value in list(_by_ending.get(piece[-_ENDING:], ()))):
                yield piece


def _forms_of(secret: str) -> set[str]:
    """The usual ways to write it. A stored answer can have a mark for these, and a journal a digest."""
    forms = {secret, quote(secret, safe=""), quote(secret), quote_plus(secret), repr(secret)[1:-1]}
    # A report's JSON may hold a message that quotes a JSON reply that holds a tool's JSON result.
    for _ in range(4):
        forms |= {json.dumps(form, ensure_ascii=escape)[1:-1] for form in forms for escape in (True, False)}
    forms |= {line.strip() for line in secret.splitlines() if len(line.strip()) >= _SHORTEST}
    if len(secret) >= _SHORTEST:
        forms.add(binascii.b2a_base64(secret.encode(), newline=False).decode().rstrip("="))
    return forms


def add_url_part(part: str) -> None:
    """A variable put this into a URL's path or query. A long piece with digits is most likely a key."""
    path = part.partition("?")[0].strip("/")
    if path:
        _in_urls[:] = sorted({*_in_urls, path}, key=len, reverse=True)
    for piece in re.split(r"[/?&=]", part):
        if len(piece) >= 2 * _SHORTEST and re.search(r"\d", piece):
            add(piece)


def shown_url(url: str) -> str:
    """Without the parts that may hold a key."""
    match = re.match(r"(\w+://)(?:[^/?#]*@)?([^/?#]*)([^?#]*)", url)
    if not match:
        return MASK
    scheme, host, path = match.groups()
    for part in _in_urls:
        path = path.replace(part, MASK)
    return scheme + host + path


def keep(names: Iterable[str]) -> None:
    """Never mask these. With a password of "password", the id reset-password must stay readable."""
    names = list(names)
    if _mask(joined := "\n".join(names)) != joined:
        _kept[:] = sorted({*_kept, *(name for name in names if _mask(name) != name)}, key=len, reverse=True)


def known() -> int:
    """It grows with each secret that is added."""
    return len(_values)


def values() -> frozenset[str]:
    return frozenset(_values)


def holds_known(text: str) -> bool:
    return bool(_values_in(text))


def has_clue(text: str) -> bool:
    """Text without one holds no secret."""
    return any(clue in text for clue in _CLUES) or bool(_values_in(text)) or secret_keys.has_clue(text)


def mask(text: str) -> str:
    if not (present := [name for name in _kept if name in text]):
        return _mask(text)
    # A longer secret may hold a kept name.
    for value in _values_in(text):
        if not any(value in name for name in present):
            text = _without(value, text)
    pieces = re.split(rf"(?<![\w-])({'|'.join(map(re.escape, present))})(?![\w-])", text)
    pieces[::2] = map(_mask, pieces[::2])
    return "".join(pieces)


def _mask(text: str) -> str:
    for prefix, rest in _SHAPES.items():
        if prefix in text:
            # The prefix starts a word, or follows an escape such as \n or %3D.
            text = re.sub(rf"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{{2}})){prefix}{rest}", MASK, text)
    if any(word in text for word in _BASIC):
        text = re.sub(r"(?<=[Bb]asic )[A-Za-z0-9+/]{8,}={0,2}", _mask_credentials, text)
    for value in _values_in(text):
        text = _without(value, text)
    for clue, pattern in _PASSWORDS.items():
        if clue in text:
            text = re.sub(pattern, rf"\1{MASK}", text)
    return secret_keys.replaced(text, MASK)


def _without(value: str, text: str) -> str:
    if len(value) < _SHORTEST:
        return re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", MASK, text)
    return text.replace(value, MASK)


def _mask_credentials(match: re.Match[str]) -> str:
    with suppress(ValueError):
        credentials = binascii.a2b_base64(match[0] + "==").decode(errors="replace")
        if _mask(credentials) != credentials:
            return MASK
    return match[0]
