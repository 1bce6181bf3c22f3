"""Credentials in a request's body, which are known by where they stand and not by their text."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl

from ci_eval.text import jsontext, masking

_KEY = (
    r"(^|_)(authorization|auth|api_?key|secret|secret_?key|access_key|private_key|subscription_key|passw(or)?d"
    r"|cookie|credentials?|(api|access|auth|authorization|bearer|id|refresh|security|session)_?token)$|^(x_)?token$"
)
# In the query of a URL, these are credentials too.
_PARAMETER = r"(?i)^(key|code|sig|.*signature)$"
# What the user, the model and the tools said. A password there may be test data, which reports should show.
_CONVERSATION = "messages", "input", "contents"
_SHORTEST = 8


def remember(request: dict[str, Any]) -> None:
    """Those that the agent hands to its provider, as for a hosted MCP server, are masked wherever they turn up."""
    for credential in _found({key: value for key, value in request.items() if key not in _CONVERSATION}):
        if len(credential) >= _SHORTEST:
            masking.add(credential)


def masked_body(body: str) -> str:
    """Without any secret that is known, or that stands where a credential does."""
    for credential in sorted(set(_found(body)), key=len, reverse=True):
        for form in masking.forms_of(credential):
            body = masking.without(form, body)
    return masking.mask(body)


def _found(value: Any, key: str = "") -> Iterator[str]:
    value = jsontext.opened(value)
    if isinstance(value, dict):
        for name, item in value.items():
            is_header = key == "headers" and masking.is_secret_name(name)
            yield from _found(item, "authorization" if is_header else name)
    elif isinstance(value, list):
        for item in value:
            yield from _found(item, key)
    elif isinstance(value, str) and value.strip() and _is_credential(key):
        yield re.sub(r"(?i)^(bearer|basic|token) +", "", value.strip())
    elif isinstance(value, str):
        yield from re.findall(r"\bBearer ([\w.~+/=-]{16,})", value)
        for query in re.findall(r"https?://[^\s?\"']{1,2000}\?([^\s\"'#]+)", value):
            yield from (text for name, text in parse_qsl(query) if _is_credential(name) or re.search(_PARAMETER, name))


def _is_credential(key: str) -> bool:
    return bool(re.search(_KEY, re.sub(r"(?<=[a-z])(?=[A-Z])|[^A-Za-z0-9]+", "_", key).lower()))
