"""The words in which providers and agents say how a run ended."""

import re
from typing import Any

from ci_eval.errors import Outage
from ci_eval.model.record import Status
from ci_eval.system.hints import wait_asked

CUT_OFF = "The response ended before the model had finished."
NO_FINISH_REASON = "The stream has no finish reason, so it may have been cut before a call."
_CALL_REASONS = "tool_use tool_call tool_calls function_call"
_REASONS: dict[Status, str] = {
    "completed": f"stop end end_turn stop_sequence completed complete eos eos_token {_CALL_REASONS}",
    "truncated": "length max_tokens max_output_tokens model_length model_context_window_exceeded pause_turn "
    "max_messages reasoning_deadline_exceeded",
    "refused": "refusal content_filter content_filtered guardrail_intervened safety recitation blocklist spii "
    "prohibited_content image_safety image_prohibited_content image_recitation model_armor",
}
_STATUS_OF = {reason: status for status, reasons in _REASONS.items() for reason in reasons.split()}
_BROKE = (
    r"error(ed|_\w+)?|(internal|server)_error|fail(ed|ure)?|time_?out|timed_out|aborted|incomplete|false|crashed"
    r"|cancell?ed|max_\w+|[45]\d\d"
)
_NOT_NOW = "rate_limit|overloaded|unavailable|resource_exhausted|server_error|^api_error"
_FILTERED = (
    r"""['"](content_filter|content_policy_violation|moderation_blocked|data_inspection_failed)['"]"""
    r"|ResponsibleAIPolicyViolation|ContentFilter\w*Error|ContentPolicyViolationError|ModelRefusalError"
    r"|GuardrailTripwireTriggered"
    r"|blocked by content filtering policy|Invalid prompt: .{0,200}(safety reasons|usage policy)"
)
_REJECTED_CALL = (
    r"(?i)tool_use_failed|failed_generation|malformed.(function.call|tool.use)|tool.call validation failed"
    r"|(parse|parsing|invalid|malformed) (the |a )?(tool|function).call|failed to call a function|tool.call.parser"
    r"|invalid sequence as part of tooluse"
)


def _word(value: Any) -> str:
    return str(value).strip().lower().replace("-", "_").replace(" ", "_")


def status_after(finish_reason: Any) -> Status:
    """A reason that we do not know is an error."""
    return _STATUS_OF.get(_word(finish_reason), "error") if finish_reason else "completed"


def announces_calls(finish_reason: Any) -> bool:
    return _word(finish_reason) in _CALL_REASONS.split()


def says_it_broke(status: Any) -> bool:
    """In a response of the agent's own shape, any other `status` may be its own state, such as "approved"."""
    return status is not None and bool(re.fullmatch(_BROKE, _word(status)))


def is_busy_status(status: Any) -> bool:
    """Whether an HTTP status from a model's provider says "not now"."""
    return bool(re.fullmatch(r"408|429|5\d\d", str(status)))


def says_not_now(error: Any) -> bool:
    """The same, for a provider's error that came with a status of 200."""
    if not isinstance(error, dict) or is_rejected_call(str(error)):
        return False
    marks = [error.get(key) for key in ("code", "status", "status_code", "type")]
    return any(is_busy_status(mark) or re.search(_NOT_NOW, _word(mark)) for mark in marks)


def outage_in(words: str) -> Outage:
    return Outage(words, wait_asked({}, words))


def is_providers_stop(error: str) -> bool:
    """Whether a model's stop was for a fault of its server."""
    return bool(re.match(r"The model stopped with (error|network_error|insufficient_system_resource)\b", error))


def is_content_filter(error: str) -> bool:
    return bool(re.search(_FILTERED, error))


def is_rejected_call(error: str) -> bool:
    """Whether a provider's error stands for a call that the model tried to make."""
    return bool(re.search(_REJECTED_CALL, error))
