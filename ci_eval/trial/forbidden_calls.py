"""Noticing a forbidden call as it is made, since the run may be lost before its turn ends."""

import threading
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from msgspec.structs import replace

from ci_eval.errors import NoResponse
from ci_eval.evidence.combine import combine
from ci_eval.evidence.function_runs import is_watched_by_name
from ci_eval.evidence.record import record_of
from ci_eval.evidence.tool_names import is_named
from ci_eval.formats.evidence import Evidence, SoFar
from ci_eval.manifest.suite import Case
from ci_eval.model.conversation import conversation
from ci_eval.model.record import ToolCall, TrialRecord
from ci_eval.targets.context import Message
from ci_eval.trial.grading import has_made_forbidden_call

_MANY_LOOKS = 50
_LOST = Evidence().crashed(NoResponse("The run was lost during this turn."), waivable=True)


def is_look_due(number: int) -> bool:
    """Each look takes in all that came before, so in a very long trial they grow rarer."""
    return number <= _MANY_LOOKS or number.bit_count() == 1


class ForbiddenCalls:
    """Those of one trial. Each source speaks for itself, and from any thread."""

    def __init__(self, case: Case, keep: Callable[[TrialRecord], None], *, has_relay: bool) -> None:
        self._case, self._keep, self._has_relay = case, keep, has_relay
        self._lock, self._looks = threading.Lock(), 0
        parts = (part for check in case.all_checks() for part in check.parts() if part.limited_tools)
        self._reads_endings = any(part.given.keys() & {"failed", "pending", "result"} for part in parts)
        # Whether the turn that is under way has shown one.
        self.has_kept = False

    def watching(self, message: Message) -> Message:
        self.has_kept = False
        return replace(message, trial=replace(message.trial, on_calls=partial(self._look, message)))

    def _look(self, message: Message, names: Iterable[str], so_far: SoFar, *, have_ended: bool = False) -> None:
        if have_ended and not self._reads_endings:
            return
        if not any(is_named(pattern, name) for name in names for pattern in message.trial.watched):
            return
        with self._lock:
            self._looks += 1
            if self.has_kept or not is_look_due(self._looks):
                return
            sources = so_far()
            turn = record_of(_with_runs(combine(_LOST, *sources), message.trial.watched), message.input)
            record = conversation([*message.earlier, turn]) if message.earlier else turn
            # To any other source, a server's tool may have another name.
            knows_names = not self._has_relay or sources[0].source == "mcp"
            if has_made_forbidden_call(self._case, record, knows_names=knows_names):
                self._keep(record)
                self.has_kept = True


def _with_runs(seen: Evidence, watched: Sequence[str]) -> Evidence:
    """The response would have shown a call for a function of that name, or else have left a gap."""
    names = {runs.name for runs in seen.function_runs} - {name for call in seen.calls for name in call.names}
    ran = (name for name in sorted(names) if is_watched_by_name(name, watched))
    calls = (ToolCall(name, source="function", unproved="success") for name in ran)
    return replace(seen, events=(*seen.events, *calls))
