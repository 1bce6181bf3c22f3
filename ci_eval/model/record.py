"""What an agent did: events in order, and gaps where we could not see."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, get_args

from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import replace

Status = Literal["completed", "error", "truncated", "refused", "waiting"]
STATUSES: tuple[Status, ...] = get_args(Status)
Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
GapKind = Literal["calls", "text", "tokens", "cost", "changes", "response"]
# The tools that the model could call, each with the names of its arguments where those are known.
Offer = dict[str, list[str] | None]
# A value in a world's state, after the keys that lead to it.
Placed = tuple[tuple[str, ...], Any]
# The errors of a call that was asked for, and is known not to have run.
DENIED, NOT_RUN = "denied", "not run"
SILENT = "The agent gave no reply and made no tool call."


class ToolCall(Struct):
    name: str
    # Text where it could not be parsed, None where it was not recorded.
    arguments: Any = None
    id: str | None = None
    result: Any = None
    error: str | None = None
    pending: bool = False
    source: Literal["response", "manual", "hook", "observed", "function", "mcp"] = "response"
    # Calls that one model message asked for share a step.
    step: int | UnsetType = UNSET
    # The sub-agent that made it.
    agent: str | UnsetType = UNSET
    # The tool's other name, which a check may use instead.
    alias: str | UnsetType = UNSET
    # What nothing shows of it: that it ran at all, or that it succeeded.
    unproved: Literal["ran", "success"] | UnsetType = UNSET
    # A fake answered it.
    faked: bool | UnsetType = UNSET
    # The tools whose calls had not ended when it reached its function or server.
    during: tuple[str, ...] | UnsetType = UNSET

    @property
    def never_ran(self) -> bool:
        return self.error in (DENIED, NOT_RUN)

    @property
    def may_have_failed(self) -> bool:
        """Whether it has no error, and may have failed all the same."""
        return bool(self.unproved) and self.error is None and not self.pending

    @property
    def is_direct(self) -> bool:
        """Whether it was seen only at the tool, so that nothing shows a model asking for it."""
        return self.source in ("function", "mcp") and not self.id and self.step is UNSET

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, self.alias) if self.alias else (self.name,)


class Entry(Struct, omit_defaults=True):
    """One line of a transcript: a text, or the index of a call."""

    role: Literal["user", "assistant", "thought", "tool"]
    text: str = ""
    call: Count | None = None
    agent: str | None = None

    @property
    def is_said(self) -> bool:
        """Whether the agent addressed it to the user. A sub-agent speaks only to the agent that called it."""
        return self.role == "assistant" and self.agent is None


class Gap(Struct, frozen=True, omit_defaults=True):
    """Something that could not be seen. With the kind "response", there is no response to grade."""

    kind: GapKind
    reason: str
    # Nothing shows that a call was made, so `calls_complete: true` or a framework's hooks close it.
    waivable: bool = False
    # What arrived and was not understood. It can still be searched for forbidden text.
    part: str | None = None
    # The model's traffic was read whole, so it is closed for each tool that the model could only have asked for.
    by_name: bool = False
    # Another source saw every call to these.
    except_tools: tuple[str, ...] = ()
    # It concerns only the calls to this tool.
    tool: str | None = None

    @property
    def hides_text(self) -> bool:
        return self.kind == "text" and self.part is None


def still_going(reason: str) -> tuple[Gap, ...]:
    """For work that outlasts its turn, and so may yet call, spend or change anything."""
    return Gap("calls", reason), Gap("tokens", reason), Gap("changes", reason)


NO_TRAFFIC = Gap(
    "calls",
    "No request reached the proxy, so the agent ignored the base-URL variables that `observe` sets, or asked no model.",
)
NOT_TEXT = Gap("text", "The response holds bytes that are not text.")


class Usage(Struct):
    input_tokens: Count
    output_tokens: Count

    @property
    def total(self) -> int:
        return self.input_tokens + self.output_tokens


class Difference(Struct):
    """One change to the world's state. `before` is left out for an addition, and `after` for a removal."""

    path: str
    before: Any = UNSET
    after: Any = UNSET
    # In a conversation, the last turn that changed it, from 1.
    turn: int | UnsetType = UNSET


class StateNotes(Struct, omit_defaults=True):
    """What grading `changes` again needs, beyond the changes themselves."""

    # The keys in each change's path, where a dot in one of them makes that ambiguous.
    keys: list[tuple[str, ...]] = []
    # Of a state that is too large to store, the value at each path that a check names, if there is one.
    values: dict[str, list[Placed]] = {}
    # Changes past the limit.
    left_out: Count = 0
    # Whether the `changes` checks found each change "wrong", "wanted" or "ignored".
    kinds: list[str] = []


class TrialRecord(Struct, kw_only=True, frozen=True):
    input: Any = None
    # The last thing that the agent said.
    reply: str = ""
    # The name of the agent that gave the reply, where a framework has several.
    answered_by: str | UnsetType = UNSET
    status: Status = "completed"
    tool_calls: tuple[ToolCall, ...] = ()
    transcript: tuple[Entry, ...] = ()
    gaps: tuple[Gap, ...] = ()
    # Those that showed calls, or whose silence counts.
    sources: tuple[str, ...] | UnsetType = UNSET
    offered: Offer | UnsetType = UNSET
    usage: Usage | None = None
    cost: float | None = None
    # The models that answered, as far as they are known.
    models: tuple[str, ...] | UnsetType = UNSET
    seconds: float = 0.0
    error: str | None = None
    metadata: dict[str, Any] = {}
    # With a world: how its state changed, and the state afterwards if that is small.
    changes: list[Difference] | UnsetType = UNSET
    state: Any = UNSET
    state_notes: StateNotes | UnsetType = UNSET
    # The hook or simulator that failed once the agent had begun, and how.
    fault: tuple[str, str] | UnsetType = UNSET
    # The end of what the agent printed.
    log: str = ""
    # Where in the user's own code it crashed.
    frames: str | UnsetType = UNSET
    # A conversation's turns. The other fields then sum them up.
    turns: tuple["TrialRecord", ...] = ()
    # These only sum up `gaps`, for those who read reports.
    calls_complete: bool = False
    crashed: bool = False
    unread: bool | UnsetType = UNSET

    @property
    def each_turn(self) -> tuple["TrialRecord", ...]:
        return self.turns or (self,)

    @property
    def said(self) -> list[str]:
        return [entry.text for entry in self.transcript if entry.is_said]

    def gap(self, kind: GapKind) -> Gap | None:
        """The gap of this kind that matters most."""
        found = None
        for gap in self.gaps:
            if gap.kind == kind and (found is None or (found.waivable and not gap.waivable)):
                found = gap
        return found


def with_summary(record: TrialRecord) -> TrialRecord:
    """With the fields that sum up its gaps."""
    kinds = {gap.kind for gap in record.gaps}
    is_unread = "response" in kinds and any(gap.hides_text for gap in record.gaps)
    return replace(record, calls_complete="calls" not in kinds, crashed="response" in kinds, unread=is_unread or UNSET)


def total_usage(usages: Sequence[Usage | None]) -> Usage | None:
    """None unless every part was reported: a partial sum could pass a budget."""
    known = [usage for usage in usages if usage]
    if not known or len(known) < len(usages):
        return None
    return Usage(sum(u.input_tokens for u in known), sum(u.output_tokens for u in known))


def resumes(call: ToolCall, paused: ToolCall) -> bool:
    """Whether a call is an earlier one, seen again now that it is approved or denied. Ids are often reused."""
    same_id = call.id == paused.id or not (call.id and paused.id)
    same_arguments = call.arguments == paused.arguments or (call.arguments is None and call.id == paused.id)
    return paused.pending and call.name == paused.name and same_id and same_arguments


def resumed(call: ToolCall, paused: ToolCall) -> ToolCall:
    return replace(
        paused, result=call.result, error=call.error, pending=call.pending, unproved=call.unproved, faked=call.faked
    )
