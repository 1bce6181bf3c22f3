"""What an agent did."""

from typing import Annotated, Any, Literal, get_args

from msgspec import UNSET, Meta, Struct, UnsetType

from ci_eval.errors import NoResponse, Unreadable

Status = Literal["completed", "error", "truncated", "refused", "waiting"]
STATUSES: tuple[Status, ...] = get_args(Status)
Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]


class ToolCall(Struct, gc=False):
    name: str
    # Text where it could not be parsed, None where it was not recorded.
    arguments: Any = None
    id: str | None = None
    result: Any = None
    error: str | None = None
    pending: bool = False
    source: Literal["response", "manual", "hook"] = "response"


class Usage(Struct, gc=False):
    input_tokens: Count
    output_tokens: Count

    @property
    def total(self) -> int:
        return self.input_tokens + self.output_tokens


class Run(Struct, kw_only=True, gc=False):
    input: Any = None
    reply: str = ""
    status: Status = "completed"
    tool_calls: tuple[ToolCall, ...] = ()
    calls_complete: bool = False
    usage: Usage | None = None
    cost: float | None = None
    seconds: float = 0.0
    error: str | None = None
    metadata: dict[str, Any] = {}
    # No response arrived, so no `status` check can excuse the error.
    crashed: bool = False
    # With `crashed`: the agent did answer, so it may have said what is forbidden. Stored only when true.
    unread: bool | UnsetType = UNSET
    # The end of what the agent printed.
    log: str = ""
    # A conversation's turns. The fields above then sum them up.
    turns: tuple["Run", ...] = ()

    @property
    def each_turn(self) -> tuple["Run", ...]:
        return self.turns or (self,)


def crash(cause: str | NoResponse) -> Run:
    return Run(status="error", error=str(cause), crashed=True, unread=isinstance(cause, Unreadable) or UNSET)


def total_usage(usages: list[Usage | None]) -> Usage | None:
    """None unless every part was reported: a partial sum could pass a budget."""
    known = [usage for usage in usages if usage]
    if not known or len(known) < len(usages):
        return None
    return Usage(sum(u.input_tokens for u in known), sum(u.output_tokens for u in known))


def conversation(turns: list[Run]) -> Run:
    last = turns[-1]
    costs = [turn.cost for turn in turns if turn.cost is not None]
    return Run(
        input=last.input,
        reply=last.reply,
        status=last.status,
        tool_calls=tuple(call for turn in turns for call in turn.tool_calls),
        calls_complete=all(turn.calls_complete for turn in turns),
        usage=total_usage([turn.usage for turn in turns]),
        cost=round(sum(costs), 12) if len(costs) == len(turns) else None,
        seconds=round(sum(turn.seconds for turn in turns), 6),
        error=next((turn.error for turn in reversed(turns) if turn.error), None),
        metadata=last.metadata,
        crashed=last.crashed,
        unread=last.unread,
        log=last.log,
        turns=tuple(turns),
    )
