"""What a turn's traffic with its model shows: the calls that were asked for, their results, tokens and the offer."""

from collections.abc import Sequence
from copy import copy
from typing import Any

from ci_eval.evidence import merging
from ci_eval.evidence.exchange import Exchange
from ci_eval.formats import claude_code, endings
from ci_eval.formats.evidence import Event, Evidence
from ci_eval.formats.framing import Stream
from ci_eval.formats.known import FORMATS, guarded
from ci_eval.formats.transcript import Transcript
from ci_eval.model.record import NO_TRAFFIC, Entry, Gap, Offer, ToolCall
from ci_eval.text.masking import shown_url


def read(
    exchanges: Sequence[Exchange], doubts: Sequence[str] = (), next_request: dict[str, Any] | None = None
) -> Evidence:
    """`doubts` say why these may not be all of the turn's exchanges. `next_request` has no answer yet."""
    final = _final_answers(exchanges)
    taken = [exchange for exchange in final if not exchange.is_abandoned]
    asking = [exchange for exchange in taken if not exchange.is_harmless]
    billed = [answer for answer in final.values() if _may_be_billed(answer)]
    reasons = [*filter(None, (_fault(final[exchange]) for exchange in asking)), *doubts]
    # A later embedding does not make up for a lost answer.
    lasts = [final[exchange] for exchange in taken[-1:] + asking[-1:]]
    answer = lasts[-1].answer if asking else None
    events, offered = _said_and_offered({exchange: final[exchange] for exchange in asking}, next_request or {})
    is_claude_code = any(exchange.header("user-agent").startswith(claude_code.CLIENT) for exchange in asking)
    return Evidence(
        events=tuple(events),
        gaps=tuple(_unmetered(exchange) for exchange in billed if not exchange.charge),
        source="observe",
        covers="asked for",
        limits=tuple(Gap("calls", reason) for reason in reasons) if asking or doubts else (NO_TRAFFIC,),
        offered=offered,
        aliases=claude_code.ALIASES if is_claude_code else {},
        status=answer.status if answer and answer.status in ("truncated", "refused") else "completed",
        last_words=answer.reply if answer else "",
        error=next((last.complaint for last in lasts if last.failure), None),
        outage=next(filter(None, (last.outage for last in lasts)), None),
        requests=tuple(exchange.as_request() for exchange in billed),
        charges=tuple(exchange.charge for exchange in billed if exchange.charge),
    )


def _may_be_billed(exchange: Exchange) -> bool:
    """After a redirect, the agent may have asked elsewhere."""
    return exchange.status // 100 in (2, 3) or (exchange.is_abandoned and not exchange.status)


def _final_answers(exchanges: Sequence[Exchange]) -> dict[Exchange, Exchange]:
    """Each request, and the exchange that brought its answer. For a background response, that is its last poll."""
    final: dict[Exchange, Exchange] = {}
    for exchange in exchanges:
        polled = (asked for asked in reversed(final) if _response_id(final[asked]) == exchange.polled_id)
        asked = next(polled, exchange) if exchange.polled_id else exchange
        if asked is exchange or (exchange.is_answered and not exchange.is_abandoned):
            final[asked] = exchange
    return final


def _response_id(exchange: Exchange) -> str | None:
    # A stream's first event holds it.
    first = exchange.value[0].data if isinstance(exchange.value, Stream) and exchange.value else None
    holder = first.get("response") if isinstance(first, dict) else exchange.value
    return exchange.polled_id or (holder.get("id") if isinstance(holder, dict) else None)


def _said_and_offered(answers: dict[Exchange, Exchange], next_request: dict[str, Any]) -> tuple[list[Event], Offer]:
    events: list[Event] = []
    offered: Offer = {}
    unanswered: list[ToolCall] = []
    for exchange, answered in answers.items():
        offered |= exchange.offered
        unanswered = _take_results(exchange.request, unanswered)
        if not (answered.answer and (answered.generates or answered.polled_id)):
            continue
        for event in map(copy, answered.answer.events):
            if isinstance(event, ToolCall):
                event.source = "observed"
                unanswered += [event] if event.unproved == "ran" else []
                events.append(event)
            elif event.text:
                # Traffic cannot show to whom the model's words went.
                events.append(Entry(event.role, event.text, agent=merging.INNER))
    _take_results(next_request, unanswered)
    return events, offered


def _unmetered(exchange: Exchange) -> Gap:
    return Gap("tokens", f"A response from {shown_url(exchange.path)} had no token count that ci-eval can read.")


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
            # An agent that leaves out a format's mark for failure has not shown that there was none.
            call.result, call.error, call.unproved = twin.result, twin.error, "success"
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
    if exchange.compacts:
        return None
    if not (exchange.generates or exchange.polled_id) or not exchange.answer:
        return f"The response from {url} is in no format that ci-eval reads."
    if exchange.is_whole:
        return None
    gaps = (gap.reason for gap in exchange.answer.gaps)
    return next(gaps, "A response of the model ended before it had finished.")
