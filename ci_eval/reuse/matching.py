"""What counts as the same request. A wrong match would be a false pass."""

import re
from collections.abc import Mapping
from hashlib import blake2b

# These say who asks, or how the bytes travel. Any other header may change the answer, so it must match.
_NO_INFLUENCE = (
    r"host|connection|keep-alive|content-(length|encoding)|transfer-encoding|accept-(encoding|language)|user-agent|date"
    r"|cookie|sec-.*|x-stainless-.*|x-goog-api-client|traceparent|tracestate|baggage|sentry-trace|x-server-timeout"
    r"|.*(request|session|trace|correlation)[-_]?id|x-b3-.*|x-datadog-.*|langsmith-trace"
)
_CREDENTIAL = r"(^|[-_])((api)?key|token|secret|password|auth|authorization)$"


def key_of(role: str, method: str, url: str, all_headers: Mapping[str, str], body: bytes) -> str:
    """Of the whole request, less what only proves who is asking."""
    path, _, query = url.partition("?")
    options = [option for option in query.split("&") if not _is_credential(option.partition("=")[0])]
    headers = sorted(
        (name.lower(), value)
        for name, value in all_headers.items()
        if not re.fullmatch(_NO_INFLUENCE, name.lower()) and not _is_credential(name)
    )
    return blake2b(repr([role, method, path, options, headers]).encode() + body, digest_size=16).hexdigest()


def _is_credential(name: str) -> bool:
    """By its last word, since x-portkey-config picks the model. So does a gateway's virtual key."""
    return bool(re.search(_CREDENTIAL, name.lower())) and not re.search("virtual|max|cache", name.lower())
