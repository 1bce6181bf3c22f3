"""What a turn's traffic with its model shows: the calls that were asked for, their results, tokens and the offer."""

from collections.abc import Sequence
from copy import copy
from typing import Any

from ci_eval.evidence import merging
from ci_eval.evidence.exchange import Exchange
from ci_eval.formats import claude_code, endings
from ci_eval.formats.base import read_offer
from ci_eval.formats.evidence import Event, Evidence
from ci_eval.formats.known import FORMATS, guarded
from ci_eval.formats.transcript import Transcript
from ci_eval.model.record import NO_TRAFFIC, Entry, Gap, Offer, ToolCall, total_usage
from ci_eval.text.masking import shown_url


def read(exchanges: Sequence[Exchange], doubts: Sequence[str] = ()) -> Evidence:
    """`doubts` say why these may not be all of the turn's exchanges."""
    events: list[Event] = []
    offered: Offer = {}
    unanswered: list[ToolCall] = []
    generating = [exchange for exchange in exchanges if exchange.generates]
    for exchange in generating:
        offered |= read_offer(exchange.request.get("tools") or exchange.request.get("functions"))
        unanswered = _take_results(exchange.request, unanswered)
        for event in map(copy, exchange.answer.events if exchange.answer else ()):
            if isinstance(event, ToolCall):
                event.source = "observed"
                unanswered.append(event)
                events.append(event)
            elif event.text:
                # Traffic cannot show to whom the model's words went.
                events.append(Entry(event.role, event.text, agent=merging.INNER))
    last = exchanges[-1] if exchanges else None
    reasons = [*filter(None, map(_fault, exchanges)), *doubts]
    return Evidence(
        events=tuple(events),
        source="observe",
        covers="asked for",
        limits=tuple(Gap("calls", reason) for reason in reasons) if exchanges else (NO_TRAFFIC,),
        shows_failures=False,
        offered=offered,
        aliases=claude_code.ALIASES if any(map(_is_from_claude_code, generating)) else {},
        error=last.complaint if last and last.failure else None,
        outage=last.outage if last else None,
        requests=tuple(exchange.as_request() for exchange in exchanges if exchange.is_answered),
        usage=total_usage([exchange.as_request().usage for exchange in generating if exchange.is_answered]),
    )


def _is_from_claude_code(exchange: Exchange) -> bool:
    headers = exchange.headers.items()
    return any(name.lower() == "user-agent" and value.startswith(claude_code.CLIENT) for name, value in headers)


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
    gaps = (gap.reason for gap in exchange.answer.gaps)
    return next(gaps, "A response of the model ended before it had finished.")
