"""Reading a turn's observations as events, in the order in which they happened."""

from collections.abc import Sequence

from ci_eval.errors import Unreadable
from ci_eval.evidence.observations import (
    Denied,
    End,
    Manual,
    Model,
    Observation,
    Offered,
    Pause,
    Restart,
    Start,
    Unseen,
)
from ci_eval.formats.calls import read_call
from ci_eval.formats.evidence import Evidence
from ci_eval.formats.known import FORMATS, guarded
from ci_eval.formats.transcript import Transcript
from ci_eval.model.record import Entry, Gap, Offer, ToolCall

_UNMETERED = Gap("tokens", "A sub-agent's model reported no token count.")


def read(observations: Sequence[Observation], *, waiting: bool) -> Evidence:
    """With `waiting`, the agent has paused, so a call with no result is pending."""
    restart = max((index for index, seen in enumerate(observations) if isinstance(seen, Restart)), default=0)
    kept = [seen for seen in observations[:restart] if isinstance(seen, Manual | Unseen | Denied)] + list(
        observations[restart:]
    )
    reader = _Reader()
    for observation in kept:
        guarded(lambda seen, into: reader.observe(seen), observation, reader.into)
    return reader.to_evidence(waiting)


class _Reader:
    def __init__(self) -> None:
        self.into = Transcript(FORMATS)
        self._running: dict[str, ToolCall] = {}
        self._offered: Offer = {}
        self._denied: list[tuple[str, str | None]] = []

    def observe(self, seen: Observation) -> None:
        into = self.into
        match seen:
            case Model():
                self._model(seen)
            case Start():
                self._start(seen)
            case End() if seen.key in self._running:
                into.finish(self._running.pop(seen.key), seen.value, failed=seen.failed)
            case Pause() if seen.key in self._running:
                into.open_calls.reopen(self._running.pop(seen.key))
            case Manual():
                self._manual(seen)
            case Offered():
                self._offered |= seen.tools
            case Denied():
                self._denied.append((seen.name, seen.id))
            case Unseen():
                into.gaps += [Gap(kind, seen.reason, seen.waivable) for kind in seen.about]

    def _model(self, seen: Model) -> None:
        into = self.into
        into.agent, metered = seen.agent, into.usage
        if not (isinstance(seen.value, dict) and (into.response(seen.value) or into.message(seen.value))):
            into.unknown("a model message", seen.value)
        if seen.agent and metered and not into.usage:
            into.gaps.append(_UNMETERED)
        into.step()

    def _start(self, seen: Start) -> None:
        into = self.into
        call = into.open_calls.find(seen.id, seen.name)
        if call is None or call.name != seen.name:
            into.agent = seen.agent
            into.step()
            call = into.call(seen.name, seen.arguments, seen.id)
        # Taken, so that a second call of the same name is told apart.
        into.finish(call, None)
        self._running[seen.key] = call

    def _manual(self, seen: Manual) -> None:
        try:
            call = read_call(seen.value)
        except Unreadable as error:
            self.into.gap(f"A call was recorded that cannot be read. {error}")
            return
        # A tool that records itself is one call, though a hook saw it too.
        if all(other.name != call.name for other in self._running.values()):
            call.source = "manual"
            self.into.add(call)

    def to_evidence(self, waiting: bool) -> Evidence:
        self.into.shows_whole_loop()
        for call in self.into.calls:
            if call.source != "manual":
                call.source = "hook"
                call.pending = waiting and not self.into.open_calls.is_answered(call) and call.error is None
        read = self.into.to_evidence()
        return Evidence(
            events=tuple(event for event in read.events if not isinstance(event, Entry) or event.text),
            gaps=read.gaps,
            source="hooks",
            limits=read.limits,
            suspicions=read.suspicions,
            denied=tuple(self._denied),
            offered=self._offered,
            charges=read.charges,
        )
