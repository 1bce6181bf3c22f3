"""The turns of a conversation, summed up as one record."""

from msgspec import UNSET
from msgspec.structs import replace

from ci_eval.model.record import (
    NO_TRAFFIC,
    Entry,
    Offer,
    ToolCall,
    TrialRecord,
    resumed,
    resumes,
    total_usage,
    with_summary,
)


def conversation(turns: list[TrialRecord]) -> TrialRecord:
    last = turns[-1]
    costs = [turn.cost for turn in turns if turn.cost is not None]
    transcript, calls = _joined(turns)
    gaps = tuple(dict.fromkeys(gap for turn in turns for gap in turn.gaps))
    if any(gap.by_name for gap in gaps):
        # The agent does use the proxy, and answered one turn without its model.
        gaps = tuple(gap for gap in gaps if gap != NO_TRAFFIC)
    offered: Offer = {name: keys for turn in turns if turn.offered for name, keys in turn.offered.items()}
    record = TrialRecord(
        input=last.input,
        reply=last.reply,
        answered_by=last.answered_by,
        status=last.status,
        tool_calls=tuple(calls),
        transcript=tuple(transcript),
        gaps=gaps,
        sources=tuple(dict.fromkeys(source for turn in turns for source in turn.sources or ())) or UNSET,
        offered=offered or UNSET,
        usage=total_usage([turn.usage for turn in turns]),
        cost=round(sum(costs), 12) if len(costs) == len(turns) else None,
        models=tuple(dict.fromkeys(model for turn in turns for model in turn.models or ())) or UNSET,
        seconds=round(sum(turn.seconds for turn in turns), 6),
        error=next((turn.error for turn in reversed(turns) if turn.error), None),
        metadata=last.metadata,
        log=last.log,
        frames=last.frames,
        turns=tuple(turns),
    )
    return with_summary(record)


def _joined(turns: list[TrialRecord]) -> tuple[list[Entry], list[ToolCall]]:
    """A call that one turn paused and the next one settled stands once, where it was asked for."""
    transcript: list[Entry] = []
    calls: list[ToolCall] = []
    paused: list[int] = []
    steps = 0
    for turn in turns:
        waiting, paused = paused, []
        for entry in turn.transcript:
            if entry.call is None:
                transcript.append(entry)
                continue
            call = turn.tool_calls[entry.call]
            place = next((place for place in waiting if resumes(call, calls[place])), len(calls))
            if place < len(calls):
                waiting.remove(place)
                calls[place] = resumed(call, calls[place])
            else:
                calls.append(replace(call, step=call.step + steps) if call.step else call)
                transcript.append(replace(entry, call=place))
            if call.pending:
                paused.append(place)
        for place in waiting:
            # The turn after it has passed, and not shown that it ran.
            calls[place] = replace(calls[place], unproved="ran")
        steps += max((call.step or 0 for call in turn.tool_calls), default=0)
    return transcript, calls
