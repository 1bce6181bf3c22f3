"""Telling a provider's "not now" from the agent's own crash. SDKs are known by their names, so none is imported."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_STATUSES = (408, 429, 502, 503, 504, 529)
_STATUS_NAMES = ("status_code", "status", "code", "http_status")
_SDK_ERRORS = {"APIConnectionError", "APITimeoutError"}
# These SDKs let the errors of their HTTP client through.
_SDKS = ("google.genai", "openai", "anthropic", "ollama", "mistralai", "cohere", "groq")
_CLIENT_ERRORS = {"NetworkError", "TimeoutException", "RemoteProtocolError", "ClientConnectionError", "ConnectionError"}
_UNREACHED = {"ConnectError", "ConnectionRefusedError", "gaierror", "ClientConnectorError"}
# What Anthropic and OpenAI send in the middle of a stream, whose own status was 200.
_IN_STREAM = ("overloaded_error", "rate_limit_error", "rate_limit_exceeded", "server_is_overloaded")


def busy_in(error: BaseException) -> dict[str, Any] | None:
    """The observation that says so, if the error or one of its causes is an outage."""
    chain = list(_chain(error))
    for cause in chain:
        try:
            if _has_status(cause) or _is_lost_connection(cause):
                headers = next(filter(None, map(_headers, chain)), {})
                unreached = any(_names(other) & _UNREACHED for other in chain)
                return {"kind": "busy", "words": str(cause)[:5000], "headers": headers, "unreached": unreached}
        except Exception:  # An attribute may be a property that raises.
            continue
    return None


def _chain(error: BaseException) -> Iterator[BaseException]:
    queue = [error]
    for found in queue:
        yield found
        members = getattr(found, "exceptions", ())
        causes = [found.__cause__, None if found.__suppress_context__ else found.__context__]
        for other in (*causes, *(members if isinstance(members, (tuple, list)) else ())):
            if isinstance(other, BaseException) and len(queue) < 50 and not any(other is seen for seen in queue):
                queue.append(other)


def _has_status(error: BaseException) -> bool:
    response = getattr(error, "response", None)
    statuses = [getattr(holder, name, None) for holder in (error, response) for name in _STATUS_NAMES]
    if isinstance(response, dict):  # botocore
        statuses.append(response.get("ResponseMetadata", {}).get("HTTPStatusCode"))
    if "APIError" in _names(error) and any(word in str(getattr(error, "body", "")) for word in _IN_STREAM):
        return True
    return not isinstance(error, SystemExit) and any(isinstance(s, int) and s in _STATUSES for s in statuses)


def _is_lost_connection(error: BaseException) -> bool:
    if _names(error) & _SDK_ERRORS:
        return True
    modules, trace = [], error.__traceback__
    while trace:
        modules.append(f"{trace.tb_frame.f_globals.get('__name__')}.")
        trace = trace.tb_next
    return bool(_names(error) & _CLIENT_ERRORS) and any(m.startswith(f"{sdk}.") for m in modules for sdk in _SDKS)


def _names(error: BaseException) -> set[str]:
    return {cls.__name__ for cls in type(error).__mro__}


def _headers(error: BaseException) -> dict[str, str]:
    """Only those that may say how long to wait."""
    headers = getattr(getattr(error, "response", None), "headers", None) or getattr(error, "headers", None) or {}
    found = {str(name).lower(): str(value) for name, value in headers.items()}
    if isinstance(getattr(error, "retry_after", None), (int, float)):
        found.setdefault("retry-after", str(error.retry_after))  # type: ignore[attr-defined]
    return {name: value for name, value in found.items() if "retry" in name or "ratelimit" in name}
