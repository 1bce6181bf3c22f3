"""What a turn's traffic with its model shows: the calls that were asked for, their results, tokens and the offer."""

from typing import Any

from ci_eval.errors import NoResponse
from ci_eval.evidence import merging
from ci_eval.evidence.exchange import Exchange
from ci_eval.evidence.observations import Traffic
from ci_eval.formats import endings
from ci_eval.formats.base import read_offer
from ci_eval.formats.evidence import Evidence
from ci_eval.formats.known import FORMATS, guarded
from ci_eval.formats.transcript import Transcript
from ci_eval.model.record import NO_TRAFFIC, Entry, Gap, ToolCall, Usage, total_usage
from ci_eval.text.masking import shown_url

_ASKED_FOR = "The model's traffic shows only the calls that it asked for."
_STRAY = "The model was also asked between two turns, so it is not known whose calls those are."
# As pydantic-ai names it.
_ANSWER_TOOL = "final_result"
_UNMETERED = Gap("tokens", "A response of the model reported no token count.")


def add(traffic: Traffic, draft: Evidence, hooked_usage: Usage | None, *, is_hooked: bool, is_vouched: bool) -> None:
    exchanges: list[Exchange] = traffic.exchanges
    seen = _events(exchanges)
    if any(gap.waivable for gap in draft.gaps):
        draft.waive()
        draft.gaps += _gaps(traffic) or [Gap("calls", _ASKED_FOR, waivable=not is_vouched, by_name=True)]
    if is_hooked or hooked_usage:
        _drop_answer_tools(seen, draft, hooked_usage)
    own_usage = draft.usage
    merging.merge(seen, draft)
    answers = [exchange.answer for exchange in exchanges if exchange.status // 100 == 2]
    counted = sum(answer.usage.total for answer in answers if answer and answer.usage)
    if answers and not seen.usage and own_usage and own_usage.total <= counted:
        draft.gaps.append(_UNMETERED)
    if exchanges and (outage := exchanges[-1].outage):
        # Whatever the agent made of it, such as an apology, is no answer to grade.
        draft.crash(outage)
    elif exchanges and exchanges[-1].failure and not draft.has_response:
        # The agent saw only our 502, which looks like an outage and hides the cause, such as a bad certificate.
        draft.crash(NoResponse(exchanges[-1].complaint))


def _events(exchanges: list[Exchange]) -> Evidence:
    seen = Evidence()
    seen.offered, usages = {}, []
    unanswered: list[ToolCall] = []
    for exchange in exchanges:
        if not exchange.generates:
            continue
        seen.offered |= read_offer(exchange.request.get("tools") or exchange.request.get("functions"))
        unanswered = _take_results(exchange.request, unanswered)
        if exchange.status // 100 == 2:
            answer = exchange.answer or Evidence()
            usages.append(answer.usage)
            unanswered += answer.calls
            for event in answer.events:
                if isinstance(event, ToolCall):
                    event.source = "observed"
                    seen.events.append(event)
                elif event.text:
                    # Traffic cannot show to whom the model's words went.
                    seen.events.append(Entry(event.role, event.text, agent=merging.INNER))
    seen.usage = total_usage(usages)
    return seen


def _take_results(request: dict[str, Any], calls: list[ToolCall]) -> list[ToolCall]:
    """A request ends with the results of the calls before it. Gives the calls that still have none."""
    messages = request.get("messages") or request.get("contents") or request.get("input")
    if not calls or not isinstance(messages, list):
        return calls
    end = Transcript(FORMATS)
    guarded(lambda values, into: into.messages(values), messages[-2 * len(calls) - 4 :], end)
    answered = [call for call in reversed(end.calls) if end.open_calls.is_answered(call)]
    left = []
    for call in reversed(calls):
        twins = (
            other for other in answered if (other.id == call.id if call.id and other.id else other.name == call.name)
        )
        if twin := next(twins, None):
            answered = [other for other in answered if other is not twin]
            call.result, call.error = twin.result, twin.error
        else:
            left.append(call)
    return left[::-1]


def _drop_answer_tools(seen: Evidence, draft: Evidence, hooked_usage: Usage | None) -> None:
    """A framework may get a structured answer through a tool that it never runs. Its hooks know the real ones."""
    real = {call.name for call in draft.calls} | set(draft.offered or ())
    # Unless the model was also asked behind the framework's back, which only the tokens can rule out.
    missed_a_request = not seen.usage or seen.usage.total > (hooked_usage.total if hooked_usage else 0)

    def is_answer(call: ToolCall) -> bool:
        is_unrun = call.name not in real and call.result is None and not call.error
        return is_unrun and (not missed_a_request or call.name.startswith(_ANSWER_TOOL))

    seen.events = [event for event in seen.events if not (isinstance(event, ToolCall) and is_answer(event))]


def _gaps(traffic: Traffic) -> list[Gap]:
    """What keeps the traffic from settling anything."""
    exchanges: list[Exchange] = traffic.exchanges
    reasons = [reason for exchange in exchanges if (reason := _fault(exchange))]
    if traffic.has_stray:
        reasons.append(_STRAY)
    if not traffic.is_calm:
        reasons.append("A request to the model was still under way when the agent had finished.")
    if not exchanges:
        return [NO_TRAFFIC]
    return [Gap("calls", reason) for reason in reasons]


def _fault(exchange: Exchange) -> str | None:
    url = shown_url(exchange.url)
    if exchange.status // 100 == 3:
        return f"{url} redirected the agent, which may then have asked the model unseen. Observe the new address."
    if exchange.status // 100 != 2:
        if endings.is_rejected_call(exchange.text or ""):
            return "The provider rejected a tool call that the model tried to make."
        return None if exchange.status or exchange.is_lost else exchange.failure
    if not exchange.generates or not exchange.answer:
        return f"The response from {url} is in no format that ci-eval reads."
    if exchange.is_whole:
        return None
    gaps = (gap.reason for gap in exchange.answer.gaps if not gap.waivable)
    return next(gaps, "A response of the model ended before it had finished.")
