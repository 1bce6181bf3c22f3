"""Telling a provider's "not now" from the agent's own crash. SDKs are known by their names, so none is imported."""

from __future__ import annotations

import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_STATUSES = (408, 429, 502, 503, 504, 529)
_STATUS_NAMES = ("status_code", "status", "code", "http_status")
_SDK_ERRORS = {"APIConnectionError", "APITimeoutError"}
_SDKS = (
    *("openai", "anthropic", "google.genai", "google.generativeai", "google.ai", "vertexai"),
    *("ollama", "mistralai", "cohere", "groq", "litellm"),
)
# These SDKs let the errors of their HTTP client through.
_CLIENT_ERRORS = {"NetworkError", "TimeoutException", "RemoteProtocolError", "ClientConnectionError", "ConnectionError"}
_CLIENT_ERRORS |= {"ClientPayloadError", "ChunkedEncodingError", "Timeout", "HTTPClientError", "ProtocolError"}
_UNREACHED = {"ConnectError", "ConnectionRefusedError", "gaierror", "ClientConnectorError"}
_BEDROCK = r"Converse|InvokeModel|InvokeAgent|/model/.*/(converse|invoke)"
# An error in the middle of a stream may still be about the request.
_OWN_FAULT = r"(?i)invalid_request|context_length|validationException"
_NO_KEY = (
    r"(?i)api_key client option must be set|Missing credentials|Could not resolve authentication method"
    r"|Missing key inputs|No API key was provided"
)
_REFUSED_AS_400 = r"(?i)credit balance is too low|API_KEY_INVALID|API key (not valid|expired)|billing_hard_limit"


def is_refusal(status: int | None, words: str) -> bool:
    """Whether a provider has refused the key, or the account is empty."""
    is_about_content = re.search(r"(?i)moderation|flagged|content.?(filter|policy)", words)
    return status in (401, 402) or (status == 403 and not is_about_content) or bool(re.search(_REFUSED_AS_400, words))


def busy_in(error: BaseException) -> dict[str, Any] | None:
    """The observation that says so, if the error or one of its causes is an outage."""
    chain = list(_chain(error))
    for cause in chain:
        try:
            refused = _is_refused(cause)
            if refused or _is_busy(cause) or _is_lost_connection(cause):
                return {
                    "kind": "busy",
                    "words": str(cause)[:5000],
                    "headers": next(filter(None, map(_headers, chain)), {}),
                    "unreached": any(_names(other) & _UNREACHED for other in chain),
                    "is_refusal": refused,
                }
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


def _status(error: BaseException) -> int | None:
    response = getattr(error, "response", None)
    statuses = [getattr(holder, name, None) for holder in (error, response) for name in _STATUS_NAMES]
    if isinstance(response, dict):  # botocore
        statuses.append(response.get("ResponseMetadata", {}).get("HTTPStatusCode"))
    found = (status for status in statuses if isinstance(status, int) and 200 <= status < 600)
    return None if isinstance(error, SystemExit) else next(found, None)


def _is_busy(error: BaseException) -> bool:
    """A 500 from any other server, such as the agent's own back end, counts against the agent."""
    status = _status(error)
    if status in _STATUSES or not _is_sdks_own(error):
        return status in _STATUSES
    is_in_stream = status == 200 or type(error).__name__ in ("APIError", "EventStreamError")
    return (status or 0) >= 500 or (is_in_stream and (status or 0) < 400 and not _is_own_fault(error))


def _is_own_fault(error: BaseException) -> bool:
    return bool(re.search(_OWN_FAULT, f"{error} {getattr(error, 'body', '')}"))


def _is_refused(error: BaseException) -> bool:
    if _is_sdks_own(error) and is_refusal(_status(error), str(error)):
        return True
    return _came_through_an_sdk(error) and bool(re.search(_NO_KEY, str(error)))


def _is_lost_connection(error: BaseException) -> bool:
    is_sdks = _came_through_an_sdk(error) or _is_sdks_own(error)
    return bool(_names(error) & _SDK_ERRORS or (_names(error) & _CLIENT_ERRORS and is_sdks))


def _is_sdks_own(error: BaseException) -> bool:
    module = type(error).__module__
    if module.startswith("botocore."):  # It serves every service of AWS.
        return bool(re.search(_BEDROCK, str(error)))
    return _is_sdk(module) or (module.startswith("google.api_core.") and _came_through_an_sdk(error))


def _came_through_an_sdk(error: BaseException) -> bool:
    trace = error.__traceback__
    while trace and not _is_sdk(str(trace.tb_frame.f_globals.get("__name__"))):
        trace = trace.tb_next
    return trace is not None


def _is_sdk(module: str) -> bool:
    return any(f"{module}.".startswith(f"{sdk}.") for sdk in _SDKS)


def _names(error: BaseException) -> set[str]:
    return {cls.__name__ for cls in type(error).__mro__}


def _headers(error: BaseException) -> dict[str, str]:
    """Only those that may say how long to wait."""
    headers = getattr(getattr(error, "response", None), "headers", None) or getattr(error, "headers", None) or {}
    found = {str(name).lower(): str(value) for name, value in headers.items()}
    if isinstance(getattr(error, "retry_after", None), (int, float)):
        found.setdefault("retry-after", str(error.retry_after))  # type: ignore[attr-defined]
    return {name: value for name, value in found.items() if "retry" in name or "ratelimit" in name}
