"""What one source showed of one turn, and what its silence proves."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from msgspec import Struct
from msgspec.structs import replace

from ci_eval.errors import NoResponse, Outage, Unreadable
from ci_eval.formats import endings
from ci_eval.formats.base import error_text
from ci_eval.formats.usage import Charge, usage_in
from ci_eval.model.record import Entry, Gap, Offer, Status, ToolCall, Usage
from ci_eval.text import jsontext
from ci_eval.text.wording import clip

_NO_RESPONSE = Gap("response", "The turn ended in an error, which leaves no response to check.")
_UNREADABLE = "The response could not be read."
_REJECTED_CALL = Gap("calls", "The provider rejected a tool call that the model tried to make.")

PARTLY_COSTED = Gap(
    "cost", "More tokens were spent than the agent's own cost stands for. Give the target a `price` for them."
)

OWN_FORM = "own form"

Event = Entry | ToolCall
# The calls that a source would have seen, had they been made. A set holds the names of tools.
Coverage = Literal["all calls", "asked for", "nothing"] | frozenset[str]


class Suspicion(NamedTuple):
    """A call or a text that stands where we do not read them. It is a gap, unless the events hold it too."""

    where: str
    # None for what looks like a call, but has no name that we can find.
    what: ToolCall | str | None


class ModelRequest(NamedTuple):
    is_reused: bool
    seconds: float
    charge: Charge | None


class FunctionRuns(NamedTuple):
    """More runs of one of the agent's own functions."""

    name: str
    place: str
    times: int
    # Counting stopped here.
    is_cut: bool
    # How many calls of this name a framework's hooks had seen by then.
    hooked: int


class Evidence(Struct, frozen=True):
    # An empty message stands for a last step in which the model said nothing.
    events: tuple[Event, ...] = ()
    # What went wrong in seeing. No other source makes up for these.
    gaps: tuple[Gap, ...] = ()
    source: str = "response"
    covers: Coverage = "nothing"
    # Why it covers no more. These become gaps, unless another source covers what they leave open.
    limits: tuple[Gap, ...] = ()
    suspicions: tuple[Suspicion, ...] = ()
    # The name and the id of each call that a person declined.
    denied: tuple[tuple[str, str | None], ...] = ()
    # Tools that it would have seen their framework run, and whether there is no other way to run each.
    runnable: Mapping[str, bool] = {}
    # Tools of which it saw a call fail, without knowing which.
    failing: frozenset[str] = frozenset()
    # Of the tools that it covers, those that cannot run anywhere else.
    held: frozenset[str] = frozenset()
    # Once combined: the tools of which a call was answered without reaching the function or server that is watched.
    bypassed: frozenset[str] = frozenset()
    # Once combined: whether hooks or the model's traffic saw the turn.
    shows_asking: bool = False
    # Once combined: the sources that showed calls, or whose silence counts.
    sources: tuple[str, ...] = ()
    answered_by: str | None = None
    function_runs: tuple[FunctionRuns, ...] = ()
    offered: Offer | None = None
    # The other name of each tool that has two.
    aliases: Mapping[str, str] = {}
    status: Status = "completed"
    # Of a source beside the response: the model's last answer, which that status is about.
    last_words: str = ""
    error: str | None = None
    outage: Outage | None = None
    # Of a source beside the response: why the trial is an error, whatever the agent made of it.
    fault: str | None = None
    # A coding agent's result says why it stopped short, so its exit code of 1 is no crash.
    explains_exit: bool = False
    # A pattern, and what to add to an error of the agent's that matches it.
    advice: tuple[tuple[str, str], ...] = ()
    requests: tuple[ModelRequest, ...] = ()
    # None stands for a request whose tokens are not known.
    charges: tuple[Charge | None, ...] = ()
    # Of the whole turn, as the agent states it.
    cost: float | None = None
    seconds: float | None = None
    metadata: Mapping[str, Any] = {}
    log: str = ""
    frames: str = ""

    @property
    def calls(self) -> list[ToolCall]:
        return [event for event in self.events if isinstance(event, ToolCall)]

    @property
    def usage(self) -> Usage | None:
        return usage_in(self.charges)

    @property
    def reply(self) -> str:
        return reply_in(self.events)

    @property
    def has_response(self) -> bool:
        return all(gap.kind != "response" for gap in self.gaps)

    def may_have_run(self, call: ToolCall) -> bool:
        """A response alone may have left out the result."""
        return not (call.pending or call.never_ran or (call.unproved == "ran" and self.shows_asking))

    def with_reply(self, text: str) -> "Evidence":
        return self if text == self.reply else replace(self, events=(*self.events, Entry("assistant", text)))

    def with_gaps(self, *found: Gap) -> "Evidence":
        """Those that are waivable are limits."""
        limits = tuple(gap for gap in found if gap.waivable)
        return replace(
            self,
            gaps=self.gaps + tuple(gap for gap in found if not gap.waivable),
            limits=self.limits + limits,
            covers="nothing" if limits else self.covers,
        )

    def with_suspicions(self, found: Iterable[Suspicion]) -> "Evidence":
        return replace(self, suspicions=(*self.suspicions, *found))

    def failed(self, error: Any) -> "Evidence":
        """The response, or what came in its place, reports an error. The first one is the cause."""
        words = jsontext.as_text(error)
        failed = self.with_gaps(_REJECTED_CALL) if endings.is_rejected_call(words) else self
        if self.error is not None and self.status in ("error", "refused"):
            return failed
        status = "refused" if endings.is_content_filter(words) else "error"
        return replace(failed, status=status, error=clip(error_text(error), 2000))

    def crashed(self, cause: NoResponse, *, waivable: bool = False) -> "Evidence":
        """No whole response came. It is `waivable` if calls are reported apart from the response."""
        failed = replace(self, error=None, outage=cause if isinstance(cause, Outage) else None).failed(str(cause))
        if isinstance(cause, Unreadable):
            unread = Gap("response", _UNREADABLE), Gap("text", _UNREADABLE), Gap("calls", _UNREADABLE)
            return replace(failed, status="error").with_gaps(*unread)
        if failed.status == "refused":
            return failed.with_gaps(Gap("calls", "The agent may have made calls before it was refused.", waivable=True))
        return failed.with_gaps(
            _NO_RESPONSE, Gap("calls", "The agent may have made calls before it crashed.", waivable)
        )


def only_text(reply: str, gap: Gap) -> Evidence:
    return Evidence((Entry("assistant", reply),)).with_gaps(gap)


def reply_in(events: Sequence[Event]) -> str:
    return next((event.text for event in reversed(events) if isinstance(event, Entry) and event.is_said), "")


def is_from_user(event: Event) -> bool:
    return isinstance(event, Entry) and event.role == "user"


# What one source has seen of a turn that is under way.
SoFar = Callable[[], Sequence[Evidence]]


class OnCalls(Protocol):
    def __call__(self, names: Iterable[str], so_far: SoFar, *, have_ended: bool = False) -> None:
        """Given the names of the tools whose calls a source has just seen begin, or end."""
