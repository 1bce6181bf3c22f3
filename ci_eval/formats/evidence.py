"""One turn while its evidence is gathered. The reply and the list of calls are derived from its events."""

from itertools import takewhile
from typing import Any, NamedTuple

from msgspec import UNSET, Struct

from ci_eval.errors import NoResponse, Outage, Unreadable
from ci_eval.formats import endings
from ci_eval.formats.base import error_text, user_texts
from ci_eval.model.record import (
    SILENT,
    Entry,
    Gap,
    Offer,
    Status,
    ToolCall,
    TrialRecord,
    Usage,
    resumed,
    resumes,
    with_summary,
)
from ci_eval.text import jsontext
from ci_eval.text.wording import clip, quote
from ci_eval.text.written_calls import marked_calls, unmarked_calls

_NO_RESPONSE = Gap("response", "The agent gave no response.")
_UNREADABLE = "The response could not be read."
_REJECTED_CALL = Gap("calls", "The provider rejected a tool call that the model tried to make.")

Event = Entry | ToolCall


def is_from_user(event: Event) -> bool:
    return isinstance(event, Entry) and event.role == "user"


class Suspicion(NamedTuple):
    """A call or a text that stands where we do not read them. It is a gap, unless the events hold it too."""

    where: str
    # None for what looks like a call, but has no name that we can find.
    what: ToolCall | str | None


class Evidence(Struct):
    # An empty message stands for a last step in which the model said nothing.
    events: list[Event] = []
    gaps: list[Gap] = []
    suspicions: list[Suspicion] = []
    status: Status = "completed"
    error: str | None = None
    usage: Usage | None = None
    cost: float | None = None
    metadata: dict[str, Any] = {}
    offered: Offer | None = None
    # None where the caller is to time the turn.
    seconds: float | None = None
    log: str = ""
    frames: str = ""
    outage: Outage | None = None

    @property
    def calls(self) -> list[ToolCall]:
        return [event for event in self.events if isinstance(event, ToolCall)]

    @property
    def reply(self) -> str:
        for event in reversed(self.events):
            if isinstance(event, Entry) and event.is_said:
                return event.text
        return ""

    @property
    def has_response(self) -> bool:
        return all(gap.kind != "response" for gap in self.gaps)

    def answer(self, text: str) -> None:
        """Make this the reply."""
        if text != self.reply:
            self.events.append(Entry("assistant", text))

    def waive(self) -> None:
        """What was shown and recorded is known to be every call."""
        self.gaps = [gap for gap in self.gaps if not gap.waivable]

    def fail(self, error: Any) -> None:
        """The response, or what came in its place, reports an error. The first one is the cause."""
        words = jsontext.as_text(error)
        if endings.is_rejected_call(words):
            self.gaps.append(_REJECTED_CALL)
        if self.error is None or self.status not in ("error", "refused"):
            self.status = "refused" if endings.is_content_filter(words) else "error"
            self.error = clip(error_text(error), 2000)

    def crash(self, cause: NoResponse, *, waivable: bool = False) -> "Evidence":
        """No whole response came. It is `waivable` if calls are reported apart from the response."""
        self.error, self.outage = None, cause if isinstance(cause, Outage) else None
        self.fail(str(cause))
        if isinstance(cause, Unreadable):
            self.status = "error"
            self.gaps += [Gap("response", _UNREADABLE), Gap("text", _UNREADABLE), Gap("calls", _UNREADABLE)]
        elif self.status == "refused":
            self.gaps.append(Gap("calls", "The agent may have made calls before it was refused.", waivable=True))
        else:
            self.gaps += [_NO_RESPONSE, Gap("calls", "The agent may have made calls before it crashed.", waivable)]
        return self

    def to_record(self, input: Any) -> TrialRecord:
        transcript, calls = self._numbered(input)
        reply, status, error = self.reply, self.status, self.error
        if status == "completed" and not calls and not reply.strip():
            status, error = "error", error or SILENT
        gaps = self.gaps + self._left_as_text(calls)
        if self.suspicions:
            gaps += self._unexplained(transcript, calls)
        run = TrialRecord(
            input=input,
            reply=reply,
            status=status,
            tool_calls=tuple(calls),
            transcript=tuple(transcript),
            gaps=tuple(dict.fromkeys(gaps) if len(gaps) > 1 else gaps),
            offered=self.offered or UNSET,
            usage=self.usage,
            cost=self.cost,
            seconds=self.seconds or 0.0,
            error=error,
            metadata=self.metadata,
            log=self.log,
            frames=self.frames or UNSET,
        )
        return with_summary(run)

    def _numbered(self, input: Any) -> tuple[list[Entry], list[ToolCall]]:
        transcript: list[Entry] = []
        calls: list[ToolCall] = []
        paused: list[int] = []
        steps: dict[int, int] = {}
        shows_user = False
        for event in self.events:
            if isinstance(event, Entry):
                shows_user |= event.role == "user"
                if event.text:
                    transcript.append(event)
            elif paused and (places := [place for place in paused if _settles(event, calls[place])]):
                calls[places[0]] = resumed(event, calls[places[0]])
            else:
                if event.pending:
                    paused.append(len(calls))
                if event.step is not UNSET:
                    event.step = steps.setdefault(event.step, len(steps) + 1)
                transcript.append(Entry("tool", call=len(calls), agent=event.agent or None))
                calls.append(event)
        if not shows_user:
            transcript.insert(0, Entry("user", user_texts(input)[-1]))
        return transcript, calls

    def _left_as_text(self, calls: list[ToolCall]) -> list[Gap]:
        names: list[str] = []
        for place, event in enumerate(self.events):
            if isinstance(event, ToolCall) or event.role != "assistant":
                continue
            if marked := marked_calls(event.text):
                # Some servers parse a call and leave its markup in the text too.
                following = takewhile(lambda other: isinstance(other, ToolCall), self.events[place + 1 :])
                parsed = {call.name for call in following if isinstance(call, ToolCall)}
                names += [name for name in marked if name not in parsed]
            if self.offered:
                names += [
                    name for name in unmarked_calls(event.text, self.offered) if all(c.name != name for c in calls)
                ]
        return [Gap("calls", f"The model wrote a call to {quote(name, 80)} as text.") for name in names[:10]]

    def _unexplained(self, transcript: list[Entry], calls: list[ToolCall]) -> list[Gap]:
        texts = {entry.text.strip() for entry in transcript}
        known = {(call.name, arguments) for call in calls for arguments in (None, _arguments(call))}
        gaps = []
        for where, what in self.suspicions:
            if isinstance(what, str):
                if what.strip() and what.strip() not in texts:
                    gaps.append(Gap("text", f"There is more that the agent may have said in {where}.", part=what))
            elif what is None:
                gaps.append(Gap("calls", f"There seem to be tool calls that cannot be read in {where}."))
            elif (what.name, _arguments(what)) not in known:
                gaps.append(Gap("calls", f"There seems to be a call to {quote(what.name, 80)} in {where}."))
        return gaps


def _settles(call: ToolCall, paused: ToolCall) -> bool:
    return not call.pending and (call.step is UNSET or call.step != paused.step) and resumes(call, paused)


def _arguments(call: ToolCall) -> str | None:
    return jsontext.canonical(call.arguments) if call.arguments else None
