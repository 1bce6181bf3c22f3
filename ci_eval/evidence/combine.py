"""Joining what every source saw of one turn."""

import re
from collections.abc import Sequence
from copy import copy

from msgspec.structs import replace

from ci_eval.errors import NoResponse
from ci_eval.evidence import merging, proof
from ci_eval.formats.evidence import PARTLY_COSTED, Evidence
from ci_eval.formats.usage import models_in
from ci_eval.model.record import Gap, ToolCall

# `calls_complete: true`.
USERS_WORD = Evidence(source="calls_complete", covers="all calls")

_ASKED_FOR = "The model's traffic shows only the calls that it asked for."
_UNSTATED = Gap("calls", "Nothing that was seen is known to show every call.", waivable=True)
_UNMETERED = Gap("tokens", "A request to the model was cancelled, or reported no token count. Set `observe`.")
# As pydantic-ai names it.
_ANSWER_TOOL = "final_result"


def combine(response: Evidence, *beside: Evidence) -> Evidence:
    """Each message and call stands once in the result. Its limits are those that no source makes up for."""
    # Most turns leave most sources with nothing to add.
    beside = tuple(seen for seen in beside if seen != Evidence(source=seen.source))
    hooks = next((seen for seen in beside if seen.source == "hooks"), None)
    whole = proof.left_to_hooks(response, hooks) if hooks else response
    if any(seen.covers == "asked for" for seen in beside):
        # That a function is watched does not show that the model could ask for it.
        beside = tuple(replace(seen, offered=None) if seen.source == "tools" else seen for seen in beside)
    for seen in _in_sequence(beside):
        whole = _joined(whole, _without_answer_tools(seen, whole, hooks))
    is_vouched = any(seen is USERS_WORD for seen in beside)
    whole = proof.settled(whole, response, beside, is_vouched=is_vouched)
    sources = [seen.source for seen in (response, *beside) if seen.covers != "nothing" or seen.calls]
    limits = _open_limits(response, beside, is_vouched=is_vouched)
    whole = replace(whole, limits=limits, sources=tuple(dict.fromkeys(sources)))
    if hooks and None in hooks.charges and any(hooks.charges) and not any(seen.requests for seen in beside):
        whole = whole.with_gaps(_UNMETERED)
    for seen in beside:
        whole = _ended_as(seen, whole)
    fault = next((seen.fault for seen in beside if seen.fault), None)
    return whole.crashed(NoResponse(fault)) if fault else whole


def _ended_as(seen: Evidence, whole: Evidence) -> Evidence:
    """With what one source knows of how the turn ended."""
    if whole.status == "completed" and seen.last_words.strip() == whole.reply.strip():
        # The agent has passed on an answer that its model did not finish.
        whole = replace(whole, status=seen.status)
    if seen.outage:
        # Whatever the agent made of it, such as an apology, is no answer to grade.
        whole = whole.crashed(seen.outage)
    elif seen.error and not whole.has_response:
        # The agent saw only our 502, which looks like an outage and hides the cause, such as a bad certificate.
        whole = whole.crashed(NoResponse(seen.error))
    for pattern, sentence in seen.advice:
        if whole.error and re.search(pattern, whole.error + whole.log):
            whole = _with_advice(whole, sentence)
    return whole


def _with_advice(evidence: Evidence, sentence: str) -> Evidence:
    outage = copy(evidence.outage)
    if outage:
        outage.args = (f"{sentence} {outage}",)
    return replace(evidence, error=f"{sentence} {evidence.error}", outage=outage)


def _open_limits(response: Evidence, beside: Sequence[Evidence], *, is_vouched: bool) -> tuple[Gap, ...]:
    """A response knows nothing of sub-agents, so it makes up for no other source's limits."""
    if any(seen.covers == "all calls" and seen is not USERS_WORD for seen in beside):
        return ()
    limits = response.limits or (() if response.covers == "all calls" or _lacks_calls(response) else (_UNSTATED,))
    limits += tuple(limit for seen in beside if seen.covers != "asked for" for limit in seen.limits)
    traffic = next((seen for seen in beside if seen.covers == "asked for"), None)
    if traffic and limits:
        # The user's word is then only that the agent calls a tool when its model asks, and not otherwise.
        limits = traffic.limits or (Gap("calls", _ASKED_FOR, waivable=not is_vouched, by_name=True),)
    elif is_vouched:
        return ()
    tools = sorted({name for seen in beside if isinstance(seen.covers, frozenset) for name in seen.covers})
    return tuple(replace(limit, except_tools=tuple(tools)) for limit in limits) if tools else limits


def _lacks_calls(evidence: Evidence) -> bool:
    return any(gap.kind == "calls" for gap in evidence.gaps)


def _in_sequence(beside: Sequence[Evidence]) -> list[Evidence]:
    """Calls that were recorded by hand match nothing that hooks saw, so they follow it."""
    found: list[Evidence] = []
    for seen in beside:
        is_by_hand = seen.events and all(isinstance(e, ToolCall) and e.source == "manual" for e in seen.events)
        if is_by_hand and found and found[-1].events:
            found[-1] = replace(found[-1], events=found[-1].events + seen.events)
            seen = replace(seen, events=())
        found.append(seen)
    return found


def _joined(whole: Evidence, seen: Evidence) -> Evidence:
    events = merging.merged(whole, seen)
    gaps = whole.gaps + seen.gaps
    # A source beside the response also sees what sub-agents spend.
    fuller = max(whole, seen, key=_fullness)
    if whole.cost is not None and 0 < _tokens(whole) < _tokens(seen):
        gaps += (PARTLY_COSTED,)
    joined = replace(
        whole,
        events=events,
        gaps=gaps,
        suspicions=whole.suspicions + seen.suspicions,
        offered={**(seen.offered or {}), **(whole.offered or {})},
        aliases={**seen.aliases, **whole.aliases},
        answered_by=whole.answered_by or seen.answered_by,
        function_runs=whole.function_runs + seen.function_runs,
        requests=whole.requests + seen.requests,
        charges=fuller.charges,
    )
    return joined.with_reply(whole.reply) if whole.has_response else joined


def _tokens(evidence: Evidence) -> int:
    return evidence.usage.total if evidence.usage else 0


def _fullness(evidence: Evidence) -> tuple[int, ...]:
    """Of two sources that count the same tokens, one may know more of what they cost."""
    return _tokens(evidence), bool(evidence.usage and evidence.requests), len(models_in(evidence.charges))


def _without_answer_tools(seen: Evidence, whole: Evidence, hooks: Evidence | None) -> Evidence:
    """A framework may get a structured answer through a tool that it never runs. Its hooks know the real ones."""
    if seen.covers != "asked for" or not (hooks and (hooks.covers == "all calls" or hooks.usage)):
        return seen
    real = {call.name for call in whole.calls} | set(whole.offered or ())
    # Unless the model was also asked behind the framework's back, which only the tokens can rule out.
    missed_a_request = not seen.usage or seen.usage.output_tokens > (hooks.usage.output_tokens if hooks.usage else 0)

    def is_answer(call: ToolCall) -> bool:
        is_unrun = call.name not in real and call.result is None and not call.error
        return is_unrun and (not missed_a_request or call.name.startswith(_ANSWER_TOOL))

    return replace(seen, events=tuple(e for e in seen.events if not (isinstance(e, ToolCall) and is_answer(e))))
