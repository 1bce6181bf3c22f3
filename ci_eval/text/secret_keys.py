"""Values that are known for secrets by the key that they stand under, in data, in JSON text or in a URL's query."""

import functools
import re
from collections.abc import Iterator

# Whatever stands under these is a secret.
_SURE = (
    r"(^|_)(authorization|passw(or)?d|passphrase|api_?key(_string)?|(client|api|app|webhook)_?secret"
    r"|(secret|access|private|subscription|account|embedding)_?key"
    r"|(api|access|auth|authorization|bearer|id|refresh|security|session)_?token)$"
)
# These also name other things, such as a model's token or a word that a game keeps secret.
_LIKELY = r"(^|_)(token|secrets?|auth|auth_config|authentication|cookies?|credentials?)$"
_PAGING = r"page|next|continuation|cursor|sync|pagination"
_SIGNATURE = r"(?i)sig|(x-\w+-)?signature"
# Text that has none of these has no such key.
_CLUES = (
    "key",
    "token",
    "secret",
    "passw",
    "passphrase",
    "_pass=",
    "pwd=",
    "auth",
    "sig=",
    "signature=",
    "code=",
    "bearer ",
    "cookie",
    "credential",
)
# A key, and the quote that opens its value: in JSON at any depth of escaping, or in Python's repr.
_KEYED = re.compile(r"""["']([\w-]{3,60})\\*["']\s?:\s?(\\*)(["'])""")
_LONGEST = 4000
_NUMBER = re.compile(r"""(["']([\w-]{3,60})\\*["']\s?:\s?)\d{4,}(?=[,}\s])""")
# A whole line of a .env, YAML, TOML or INI file, also where its line breaks are escaped.
_SETTING = re.compile(
    r"""(?:^|(?<=\\n)|(?<=["']))[ \t]{0,40}(?:export |- )?([\w.-]{3,60}) ?[:=] ?(\\*["'])?"""
    r"""(?P<value>[^\s"'\\()\[\]{}<>]{4,500})(?=(?(2)\2|(?:[ \t\r]*$|\\+[nr]|\\*")))""",
    re.MULTILINE,
)
_IN_QUERY = re.compile(r"""(?:[?&]|&amp;|\\u0026)([\w-]{3,60})=(?P<value>[^\s&#"'\\<>)]{1,4000})""")


@functools.lru_cache(maxsize=4096)
def _words(key: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[^A-Za-z0-9]+", "_", key[-80:]).lower()


@functools.lru_cache(maxsize=4096)
def is_sure(key: str) -> bool:
    return bool(re.search(_SURE, _words(key)))


@functools.lru_cache(maxsize=4096)
def is_likely(key: str) -> bool:
    return bool(re.search(_LIKELY, _words(key))) and not re.search(_PAGING, _words(key))


def looks_random(value: str, shortest: int = 12) -> bool:
    is_mixed = re.search(r"\d", value) or (len(value) >= 20 and re.search("[a-z][A-Z]", value))
    return (
        len(value) >= shortest and bool(is_mixed and re.search("[A-Za-z]", value)) and not re.search(r"\s|://", value)
    )


def is_secret(key: str, value: str) -> bool:
    return bool(value.strip()) and (is_sure(key) or (is_likely(key) and looks_random(value)))


def has_clue(text: str) -> bool:
    # Nearly every trial has a count of tokens.
    lower = text.lower().replace("_tokens", "")
    return any(clue in lower for clue in _CLUES)


def replaced(text: str, mask: str) -> str:
    if not has_clue(text):
        return text

    def in_query(match: re.Match[str]) -> str:
        return match[0].removesuffix(match["value"]) + mask if _is_secret_parameter(*match.groups()) else match[0]

    def in_setting(match: re.Match[str]) -> str:
        return match[0].removesuffix(match["value"]) + mask if _is_secret_setting(match) else match[0]

    text = _SETTING.sub(in_setting, _IN_QUERY.sub(in_query, _with_values_replaced(text, mask)))
    # A zero leaves JSON valid at any depth of escaping.
    return _NUMBER.sub(lambda match: f"{match[1]}0" if is_sure(match[2]) else match[0], text)


def in_settings(text: str) -> list[str]:
    return [match["value"] for match in _SETTING.finditer(text) if _is_secret_setting(match)]


def _is_secret_setting(match: re.Match[str]) -> bool:
    """In code, `password = given` names a variable."""
    key, value = match[1], match["value"]
    if key.isupper() and key.endswith("_KEY"):
        return looks_random(value)
    if key.isupper() and key.endswith(("_PASS", "_PWD", "_SECRET", "_TOKEN")):
        return len(value) >= 8
    return is_secret(key, value) and bool(match[2] or key.isupper() or looks_random(value, 6))


def _with_values_replaced(text: str, mask: str) -> str:
    pieces, done = [], 0
    for start, end in _places_of_values(text):
        pieces += [text[done:start], mask]
        done = end
    return "".join([*pieces, text[done:]])


def in_json(text: str) -> list[str]:
    return [text[start:end] for start, end in _places_of_values(text)]


def _places_of_values(text: str) -> Iterator[tuple[int, int]]:
    done = 0
    for match in _KEYED.finditer(text):
        key, escapes, quote = match.groups()
        if match.start() >= done and (is_sure(key) or is_likely(key)):
            value = _up_to_quote(text[match.end() : match.end() + _LONGEST], len(escapes), quote)
            if is_secret(key, value):
                done = match.end() + len(value)
                yield match.end(), done


def _up_to_quote(text: str, escapes: int, quote: str) -> str:
    """The closing quote has as many backslashes as the opening one, after any that stand for a backslash."""
    for match in re.finditer(rf"(?<!\\)(\\*){quote}", text):
        if len(match[1]) % (2 * escapes + 2) == escapes:
            return text[: match.end() - 1 - escapes]
    return text.partition("\n")[0]


def _is_secret_parameter(name: str, value: str) -> bool:
    is_code = name.lower() in ("key", "code") and looks_random(value, 20)
    return is_code or is_secret(name, value) or bool(re.fullmatch(_SIGNATURE, name))
