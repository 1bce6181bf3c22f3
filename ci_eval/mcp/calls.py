"""The calls that one process makes to its servers: which turn each belongs to, and whether it may really run."""

import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from ci_eval.evidence.mcp import prefixed_names
from ci_eval.evidence.tool_names import is_named
from ci_eval.evidence.unchecked import UncheckedCalls
from ci_eval.formats.base import Json
from ci_eval.formats.evidence import Evidence
from ci_eval.mcp import results
from ci_eval.mcp.messages import part
from ci_eval.model.record import NOT_RUN, Gap, ToolCall
from ci_eval.text.wording import quote
from ci_eval.worker.faking.names import may_mean


class TrialTerms(NamedTuple):
    """What a trial fakes and forbids."""

    id: str
    case: str
    faked: Collection[str]
    # Gives {"returns": value} or {"raises": text} for a faked name and arguments.
    answer: Callable[[str, Any], Json]
    # The names and globs of the tools that its checks forbid.
    forbidden: Sequence[str]
    # Whether something inside the agent stands in front of a tool, so that its fake is no slip.
    can_fake: Callable[[str], bool] | None = None
    # Whether its checks would have noticed a call that came too late.
    minds_late_work: bool = True


class Server:
    """What one process's traffic has shown of a server."""

    def __init__(self, name: str) -> None:
        self.name = name
        # What a client may put before a tool's name: the manifest's name for it, and its own.
        self.prefixes = {name}
        self.tools: dict[str, Json] = {}
        self.is_listed = False
        # Calls that go on after their first answer: by a task's id, and those that the client is to send again.
        self.tasks: dict[str, ToolCall] = {}
        self.awaiting_input: list[ToolCall] = []
        # The state and the result of each task that a fake has played.
        self.faked_tasks: dict[str, tuple[Json, Json]] = {}

    def names_of(self, tool: str) -> list[str]:
        return [tool, *(name for prefix in self.prefixes.copy() for name in prefixed_names(prefix, tool))]


class Calls:
    def __init__(self, servers: Collection[str], unchecked: UncheckedCalls, ever_faked: Collection[str] = ()) -> None:
        """`ever_faked` has the fakes of every case. Outside a turn, nothing says which case's apply."""
        self.servers: Mapping[str, Server] = {name: Server(name) for name in servers}
        self.last_call_time = 0.0
        # Given the name of each call of a turn and whether it has ended: before its server gets it, and once answered.
        self.on_call: Callable[[str, bool], None] | None = None
        self._unchecked, self._ever_faked = unchecked, set(ever_faked)
        self._lock = threading.RLock()
        # The one that is being played, or else the last.
        self._trial: TrialTerms | None = None
        self.is_in_turn = False
        # It has no turn to play, and no hook or check to run.
        self._is_idle = False
        self._calls: list[ToolCall] = []
        # Those of this turn that had not ended when the last one began.
        self._running: list[ToolCall] = []
        # Those that were made after a turn, while the process had been given nothing to do.
        self._late: list[ToolCall] = []
        # Those of them that this turn will show, and those that no trial took, each in words.
        self._taken: list[ToolCall] = []
        self._unshown: list[tuple[ToolCall, str]] = []
        # By any trial that the process has served, since nothing says which of them a late call is from.
        self._ever_forbidden: set[str] = set()
        self._gaps: list[Gap] = []
        self._faults: list[str] = []

    def note_late_calls(self) -> None:
        """The process is about to be given work."""
        with self._lock:
            if not self.is_in_turn:
                self._late, self._calls, self._is_idle = self._late + self._calls, [], False

    def forget(self) -> None:
        with self._lock:
            self._calls, self._is_idle = [], not self.is_in_turn

    def begin(self, trial: TrialTerms) -> None:
        with self._lock:
            late, self._late = self._late, []
            if not self._trial or self._trial.id == trial.id:
                self._calls[:0] = self._taken = late
            elif not self._trial.minds_late_work:
                self._unshown += ((call, self._describe_late(call)) for call in late)
            else:
                for call in late:
                    self._gaps.append(Gap("calls", self._describe_late(call), tool=call.name))
                    if _is_among(call, self._trial.forbidden):
                        self._faults.append(f"{self._describe_late(call)} That case forbids it.")
                        self._taken.append(call)
                    else:
                        self._unshown.append((call, self._describe_late(call)))
            self._trial, self.is_in_turn, self._running = trial, True, []
            self._is_idle = False
            self._ever_faked.update(trial.faked)
            self._ever_forbidden.update(trial.forbidden)
            for server in self.servers.values():
                # If one is sent again now, this turn must show it, and this trial's fakes apply.
                server.awaiting_input = []

    def _note_unchecked(self, calls: Sequence[ToolCall]) -> None:
        self._unchecked.add(call for call in calls if _is_among(call, self._ever_forbidden))

    def _describe_late(self, call: ToolCall) -> str:
        after = f"after a trial of {quote(self._trial.case)} had ended" if self._trial else "before any trial"
        return f"The agent called {call.name} {after}."

    def left_over(self) -> list[str]:
        """What no turn will report, since the process is being closed."""
        self.note_late_calls()
        self._note_unchecked([*(call for call, _ in self._unshown), *self._late])
        return list(dict.fromkeys([*(words for _, words in self._unshown), *map(self._describe_late, self._late)]))

    def so_far(self) -> Evidence:
        with self._lock:
            # Copies, since an answer may still come.
            events = tuple(replace(call) for call in self._calls)
            return Evidence(events, tuple(self._gaps), "mcp", fault=next(iter(self._faults), None))

    def end(self) -> Evidence:
        with self._lock:
            seen = self.so_far()
            self._calls, self._gaps, self._faults, self.is_in_turn = [], [], [], False
            self._unchecked.note_shown(self._taken)
            self._taken, self._is_idle = [], True
        return seen

    def fail(self, words: str) -> None:
        """Outside a turn, no trial has suffered from it."""
        with self._lock:
            if self.is_in_turn:
                self._faults.append(words)

    def note_cancelled(self, call: ToolCall) -> None:
        """Nothing says whether the server stopped."""
        with self._lock:
            if self.is_in_turn:
                self._gaps.append(Gap("changes", f"The agent cancelled its call to {call.name}, which may still run."))

    def add(self, server: Server, name: str, arguments: Any) -> tuple[ToolCall, Json | None]:
        """With the result to give in the server's place, unless the real tool may run."""
        call = ToolCall(name, arguments, source="mcp", unproved="success")
        with self._lock:
            self._running = [other for other in self._running if other.may_have_failed]
            call.during = tuple(other.name for other in self._running) or UNSET
            self._running.append(call)
            self._calls.append(call)
            self.last_call_time = time.monotonic()
            self.tell_of(call, has_ended=False)
            if self._is_idle:
                # Before its server gets it, since the run may be lost at any moment.
                self._note_unchecked([call])
            try:
                return call, self._fake(server, call)
            except _Refused as refusal:
                self._faults.append(str(refusal))
                call.error = NOT_RUN
                return call, results.failure(f"ci-eval: {refusal}")

    def tell_of(self, call: ToolCall, *, has_ended: bool) -> None:
        with self._lock:
            if self.on_call and self.is_in_turn:
                self.on_call(call.name, has_ended)

    def _fake(self, server: Server, call: ToolCall) -> Json | None:
        trial = self._trial if self.is_in_turn else None
        faked = trial.faked if trial else self._ever_faked
        if not (name := next(filter(faked.__contains__, server.names_of(call.name)), None)):
            self._rule_out_slip(call.name, faked)
            return None
        if not trial:
            raise _Refused(f"{call.name} has a fake, and was called while no turn was running. It did not run.")
        tool = server.tools.get(call.name, {})
        answer = results.refusal_of(call.arguments, tool) or trial.answer(name, call.arguments)
        schema = part(tool, "outputSchema")
        try:
            is_error = "raises" in answer
            result = (
                results.failure(answer["raises"]) if is_error else results.result_of_fake(answer["returns"], schema)
            )
        except ValueError as error:
            raise _Refused(f"What the fake of {name} returns does not fit the tool's outputSchema, {error}") from None
        settle(call, {"result": result})
        call.faked = True
        self.tell_of(call, has_ended=True)
        return result

    def _rule_out_slip(self, tool: str, faked: Collection[str]) -> None:
        for name in faked:
            if may_mean(name, tool) and self.is_idle(name):
                raise _Refused(
                    f"No tool named {name} has been on offer, and {tool} was about to run for real. If the fake is "
                    f"meant for it, name the fake {tool}. If they are two tools, fake both."
                )

    def is_idle(self, fake: str) -> bool:
        """Whether nothing is known to stand in front of a tool of that name."""
        can_fake = self._trial.can_fake if self._trial else None
        return not self.has_tool(fake) and not (can_fake and can_fake(fake))

    def has_tool(self, name: str) -> bool:
        servers = self.servers.values()
        return any(name in server.names_of(tool) for server in servers for tool in server.tools if name.endswith(tool))


def _is_among(call: ToolCall, patterns: Collection[str]) -> bool:
    return any(is_named(pattern, call.name) for pattern in patterns)


class _Refused(Exception):
    pass


def settle(call: ToolCall, response: Json) -> None:
    call.result, call.error = results.outcome_of(response)
    call.unproved = UNSET
