"""Learning the secrets in a request or a record, so that they are masked wherever else they turn up."""

import re
from collections.abc import Iterator
from typing import Any

from ci_eval.text import jsontext, masking, secret_keys

# A shorter one is masked only where it stands, since it may also be an order's number.
_SHORTEST = 8
# An option of a command and its value, unless that names a variable.
_OPTION = r"""(?<!\S)--([\w-]{3,60})[= ]["']?(\w[^\s"']*)"""


def remember(value: Any) -> None:
    for credential in _found(value):
        # Under `authorization` there may be only a word such as "approved".
        if len(credential) >= _SHORTEST and not re.fullmatch(r"[A-Za-z][a-z_ ]{0,18}", credential):
            masking.add(credential)


def remember_in(text: str) -> None:
    """For JSON, which is parsed only if it has a sign of one."""
    if secret_keys.has_clue(text):
        remember(text)


def _found(value: Any, key: str = "", *, is_within: bool = False) -> Iterator[str]:
    """`is_within` says that a key further out, such as `authentication`, is about credentials."""
    value = jsontext.opened(value)
    if isinstance(value, dict):
        is_within = is_within or secret_keys.is_sure(key) or secret_keys.is_likely(key)
        # As in a list of variables or headers.
        label = value.get("name")
        is_within = is_within or (isinstance(label, str) and "value" in value and secret_keys.is_sure(label))
        for name, item in value.items():
            is_header = key == "headers" and masking.is_secret_name(name)
            yield from _found(item, "authorization" if is_header else name, is_within=is_within)
    elif isinstance(value, list | tuple):
        yield from _in_options(" ".join(item for item in value if isinstance(item, str)))
        for item in value:
            yield from _found(item, key, is_within=is_within)
    elif isinstance(value, str):
        if secret_keys.is_secret(key, value) or (is_within and secret_keys.looks_random(value)):
            yield re.sub(r"(?i)^(bearer|basic|token) +", "", value.strip())
        elif secret_keys.has_clue(value):
            yield from secret_keys.in_settings(value)
            yield from re.findall(r"\bBearer ([\w.~+/=-]{16,})", value)
            yield from _in_options(value)


def _in_options(command: str) -> list[str]:
    options = re.findall(_OPTION, command) if "--" in command else ()
    return [value for name, value in options if secret_keys.is_secret(name, value)]
