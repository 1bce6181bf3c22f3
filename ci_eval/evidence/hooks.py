"""Reading a turn's observations as events, in the order in which they happened."""

from collections.abc import Sequence

from msgspec.structs import astuple, replace

from ci_eval.errors import Unreadable
from ci_eval.evidence.observations import (
    Asking,
    Called,
    Denied,
    End,
    Failure,
    Faked,
    Manual,
    Model,
    Observation,
    Offered,
    Pause,
    Ran,
    Restart,
    Returned,
    Runnable,
    Start,
    Stopped,
    Unseen,
)
from ci_eval.evidence.watched_calls import WatchedCalls
from ci_eval.formats.base import parse_arguments
from ci_eval.formats.calls import read_call
from ci_eval.formats.evidence import Evidence, FunctionRuns
from ci_eval.formats.known import FORMATS, guarded
from ci_eval.formats.transcript import Transcript
from ci_eval.model.record import Entry, Gap, Offer, ToolCall


def read(observations: Sequence[Observation], *, waiting: bool) -> Evidence:
    """With `waiting`, the agent has paused, so a call with no result is pending."""
    restart = max((index for index, seen in enumerate(observations) if isinstance(seen, Restart)), default=0)
    lasting = Manual | Unseen | Denied | Called | Returned | Faked | Stopped
    kept = [*(seen for seen in observations[:restart] if isinstance(seen, lasting)), *observations[restart:]]
    reader = _Reader()
    for observation in kept:
        guarded(lambda seen, into: reader.observe(seen), observation, reader.into)
    runs = tuple(FunctionRuns(*astuple(seen)) for seen in observations if isinstance(seen, Ran))
    return replace(reader.to_evidence(waiting), function_runs=runs)


class _Reader:
    def __init__(self) -> None:
        self.into = Transcript(FORMATS)
        self._running: dict[str, ToolCall] = {}
        self._offered: Offer = {}
        self._denied: list[tuple[str, str | None]] = []
        # By the key of a running call.
        self._failures: dict[str, Failure] = {}
        self._failing: set[str] = set()
        self._runnable: dict[str, bool] = {}
        self._speaker: str | None = None
        self._unanswered = 0
        self._watched = WatchedCalls()
        self._fault: str | None = None

    def observe(self, seen: Observation) -> None:
        into = self.into
        match seen:
            case Asking():
                self._unanswered += 1
            case Model():
                self._model(seen)
            case Start():
                self._start(seen)
            case End() if seen.key in self._running:
                self._end(seen)
            case Failure():
                self._failure(seen)
            case Runnable():
                self._runnable |= dict.fromkeys(seen.names, seen.is_sure)
            case Pause() if seen.key in self._running:
                into.open_calls.reopen(self._running.pop(seen.key))
            case Manual():
                self._manual(seen)
            case Called() if call := self._watched.begin(seen, list(self._running.values())):
                into.add(call)
            case Returned():
                self._watched.end(seen)
            case Faked():
                for call in (*self._running.values(), *self._watched.running):
                    call.faked = seen.name in call.names or call.faked
            case Stopped():
                self._fault = self._fault or seen.reason
            case Offered():
                self._offered |= seen.tools
            case Denied():
                self._denied.append((seen.name, seen.id))
            case Unseen():
                into.gaps += [Gap(kind, seen.reason, seen.waivable, tool=seen.tool) for kind in seen.about]

    def _model(self, seen: Model) -> None:
        into = self.into
        into.agent, self._unanswered = seen.agent, max(self._unanswered - 1, 0)
        self._speaker = seen.speaker or self._speaker
        if not (isinstance(seen.value, dict) and (into.response(seen.value) or into.message(seen.value))):
            into.unknown("a model message", seen.value)
        into.step()

    def _start(self, seen: Start) -> None:
        into = self.into
        call = into.open_calls.find(seen.id, seen.name)
        if call is None or call.name != seen.name:
            into.agent = seen.agent
            into.step()
            call = into.call(seen.name, seen.arguments, seen.id)
        elif isinstance(arguments := parse_arguments(seen.arguments), dict):
            # Middleware or a reviewer may have changed what the model asked for.
            call.arguments = arguments
        # Taken, so that a second call of the same name is told apart.
        into.finish(call, None, failed=None)
        self._running[seen.key] = call

    def _end(self, seen: End) -> None:
        call, failure = self._running.pop(seen.key), self._failures.pop(seen.key, None)
        value = failure.value if failure and failure.value is not None else seen.value
        self.into.finish(call, value, failed=True if failure else seen.failed)
        if seen.changed and isinstance(call.arguments, dict):
            call.arguments = call.arguments | seen.changed
        if not seen.ran or (failure and not failure.ran):
            call.unproved = "ran"

    def _failure(self, seen: Failure) -> None:
        # A framework may put its server's name before that of a tool.
        named = [key for key, call in self._running.items() if call.name.endswith(seen.name)]
        meant = [key for key in named if seen.id in (None, self._running[key].id)]
        if len(meant) == 1:
            self._failures[meant[0]] = seen
        else:
            # Any tool that is running may have called it, and hidden the failure.
            self._failing |= {seen.name, *(self._running[key].name for key in meant or self._running)}

    def _manual(self, seen: Manual) -> None:
        try:
            call = read_call(seen.value)
        except Unreadable as error:
            self.into.gap(f"A call was recorded that cannot be read. {error}")
            return
        if call.result is None:
            # It may have been recorded before it ran.
            call.unproved = call.unproved or "success"
        # A tool that records itself is one call, though a hook saw it too.
        if all(other.name != call.name for other in self._running.values()):
            call.source = "manual"
            self.into.add(call)

    def to_evidence(self, waiting: bool) -> Evidence:
        self.into.shows_whole_loop()
        for call in self.into.calls:
            if call.source not in ("manual", "function"):
                call.source = "hook"
                call.pending = waiting and not self.into.open_calls.is_answered(call) and call.error is None
        read = self.into.to_evidence()
        events = self._watched.each_once([event for event in read.events if not isinstance(event, Entry) or event.text])
        has_only_functions = events and all(isinstance(e, ToolCall) and e.source == "function" for e in events)
        return Evidence(
            events=tuple(events),
            fault=self._fault,
            gaps=read.gaps,
            source="tools" if has_only_functions and not self._runnable else "hooks",
            limits=read.limits,
            suspicions=read.suspicions,
            denied=tuple(self._denied),
            runnable=self._runnable,
            failing=frozenset(self._failing),
            answered_by=self._speaker,
            offered=self._offered,
            charges=read.charges + (None,) * self._unanswered,
        )
