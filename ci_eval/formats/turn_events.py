"""One turn's messages and calls in order, with how it ended and what it spent, as a format reports them."""

import itertools
from collections.abc import Sequence
from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from ci_eval.errors import Outage
from ci_eval.formats import endings
from ci_eval.formats.base import Json, error_text, parse_arguments
from ci_eval.formats.evidence import Event, Evidence, Suspicion, reply_in
from ci_eval.formats.pairing import OpenCalls
from ci_eval.formats.usage import Charge, models_in, read_charge, usage_in
from ci_eval.model.record import DENIED, Entry, Gap, Offer, Status, ToolCall
from ci_eval.text import jsontext
from ci_eval.text.thoughts import split_thought, thought_in
from ci_eval.text.wording import clip, quote
from ci_eval.worker.history import is_text

ONE_RESPONSE = Gap("calls", "A single model response may be only the last step of a loop.", waivable=True)
# Frameworks mark a denial only by these words.
_DENIALS = (
    "Tool execution was not approved",
    "User rejected the tool call",
    "The tool call was denied",
    "This tool call is rejected",
)
# Steps are numbered across transcripts, since those of a response and of hooks are merged.
_steps = itertools.count(1)


class TurnEvents:
    def __init__(self) -> None:
        # The texts of a user's message, while one is being read.
        self._heard: list[str] | None = None
        self._results = 0
        self._scope: Gap | None = ONE_RESPONSE
        self.open_calls = OpenCalls()
        # The sub-agent that is being read.
        self.agent: str | None = None
        self._begin_turn()

    def _begin_turn(self) -> None:
        self.events: list[Event] = []
        self.gaps: list[Gap] = []
        self.suspicions: list[Suspicion] = []
        self.offered: Offer | None = None
        self.aliases: dict[str, str] = {}
        self.outage: Outage | None = None
        self.explains_exit = False
        self.answered_by: str | None = None
        self.metadata: Json = {}
        self.cost: float | None = None
        # It has only the first error that the response reports, and what follows from that.
        self._failure = Evidence()
        self.calls: list[ToolCall] = []
        self._in_turn: set[int] = set()
        self._charges: list[Charge | None] = []
        self._text: list[str] = []
        self._thought: list[str] = []
        self._announced = self.step_answered = self.waiting = False
        self.step()

    def to_evidence(self) -> Evidence:
        self._end_step()
        status, error = self._failure.status, self._failure.error
        if status == "completed":
            status, error = self._status, self._stop_reason and clip(self._stop_reason, 2000)
        if status == "completed" and (self.waiting or any(call.pending for call in self.calls)):
            status = "waiting"
        evidence = Evidence(
            events=tuple(self.events),
            covers="all calls",
            suspicions=tuple(self.suspicions),
            offered=self.offered,
            aliases=self.aliases,
            answered_by=self.answered_by,
            explains_exit=self.explains_exit,
            status=status,
            error=error,
            charges=tuple(self._charges),
            cost=self.cost,
            metadata=self.metadata,
        ).with_gaps(*self.gaps, *filter(None, [self._scope]))
        evidence = evidence.crashed(self.outage) if self.outage else evidence
        return evidence if self._step_spoke else evidence.with_reply("")

    def _leave_out(self, events: list[Event]) -> None:
        gone = set(map(id, events))
        self.events = [event for event in self.events if id(event) not in gone]
        self.calls = [call for call in self.calls if id(call) not in gone]

    # What could not be seen

    def shows_whole_loop(self) -> None:
        """The value is of a kind that shows every call, unless a gap says otherwise."""
        self._scope = None

    def gap(self, reason: str, *, waivable: bool = False) -> None:
        self.gaps.append(Gap("calls", reason, waivable))

    def unknown(self, what: str, value: Any) -> None:
        reason = f"The response has {what} that ci-eval does not know: {quote(value, 80)}"
        self.gaps.append(Gap("calls", reason, part=jsontext.as_text(value)))

    def suspect(self, where: str, what: ToolCall | str | None) -> None:
        self.suspicions.append(Suspicion(where, what))

    def note_unknown_keys(self, message: Json, known: Sequence[str]) -> None:
        for key, value in message.items():
            if value and key not in known and ("tool" in key.lower() or "function" in key.lower()):
                self.gap(f"A message has the key {quote(key, 80)}, which ci-eval does not know and may hold calls.")

    # What was said

    def step(self, *, continues: bool = False) -> None:
        """A new message from the model. Only the last one gives the reply and the status.

        It `continues` the same answer where a format gives each text and call an item of its own.
        """
        self._end_step()
        if not continues or self.step_answered:
            self._step, self._step_acted = next(_steps), False
        self._step_spoke = self.step_answered = False
        self._status: Status = "completed"
        self._stop_reason: str | None = None

    def _end_step(self) -> None:
        self._end_message()
        if self._announced and not self._step_acted:
            self.gap("The model stopped in order to call a tool, but the response holds no call.")
        self._announced = False

    def _end_message(self) -> None:
        if not self._text and not self._thought:
            return
        thought, text = split_thought("".join(self._text))
        if thought := "".join(self._thought) + thought:
            self.events.append(Entry("thought", thought, agent=self.agent))
        if text:
            self.events.append(Entry("assistant", text, agent=self.agent))
            self._step_spoke = True
        self._text, self._thought = [], []

    def text(self, text: str) -> None:
        if not isinstance(text, str):
            raise TypeError("a text block holds no text")
        (self._text if self._heard is None else self._heard).append(text)

    def thought(self, value: Any) -> None:
        if value:
            self._thought.append(thought_in(value))

    def answer(self, value: Any) -> None:
        """The final output, where a framework names one."""
        self._end_message()
        thought, text = split_thought(jsontext.as_text(value))
        if text.strip() != reply_in(self.events).strip() or self.agent:
            self._thought, self._text = [thought], [text]
            self._end_message()
        self._step_spoke, self._step_acted = bool(text), True

    # How it ended

    def refusal(self, text: str | None) -> None:
        self._status = "refused"
        if text:
            self.text(text)

    def ended_as(self, status: Status) -> None:
        self._status = status

    def stop(self, reason: Any, detail: Any = None) -> None:
        status = endings.status_after(reason)
        self._announced |= endings.announces_calls(reason)
        if status != "completed":
            self._status = status
        if status == "error":
            self.gap(
                f"The model stopped with {quote(reason, 80)}, which may stand for a call that it could not finish."
            )
            self._stop_reason = f"The model stopped with {reason}" + (f": {error_text(detail)}" if detail else ".")

    def end_of_response(self, holder: Json, key: str, detail: Any = None) -> None:
        """The stop of a lone response. An SDK leaves it null when the stream behind it was cut."""
        if key in holder and holder[key] is None:
            self.cut_off()
        self.stop(holder.get(key), detail)

    def fail(self, error: Any) -> None:
        failure = self._failure.failed(error)
        self.gaps += failure.gaps
        self._failure, refused = replace(failure, gaps=()), failure.status == "refused"
        self.gap("The response ended in an error, so it may not show every call.", waivable=refused)

    def cut_off(self) -> None:
        self.fail(endings.CUT_OFF)

    def lose(self, reason: str) -> None:
        """Part of the response arrived, and nothing can be made of it."""
        self.fail(reason)
        self.gaps.append(Gap("text", reason))

    def spent(self, usage: Any, model: Any = None) -> None:
        """Add a request's tokens. If one request has none, there is no total."""
        charge = read_charge(usage, model)
        # Frameworks fill in zeros when the provider reports nothing.
        self._charges.append(charge if charge and charge.usage.total else None)

    def spent_in_all(self, usage: Any) -> None:
        """A total for the turn, which stands for its requests unless they add up to more."""
        total, summed = read_charge(usage), usage_in(self._charges)
        if total and total.usage.total > (summed.total if summed else 0):
            self._charges = [total._replace(models=models_in(self._charges))]

    # What was done

    def call(self, name: Any, arguments: Any, call_id: Any = None, *, free_text: bool = False) -> ToolCall:
        if not isinstance(name, str) or not name:
            name = "(unnamed)"
            self.gap("A tool call has no name.")
        call = ToolCall(name, arguments if free_text else parse_arguments(arguments), str(call_id) if call_id else None)
        call.step, call.agent, call.unproved, self._step_acted = self._step, self.agent or UNSET, "ran", True
        self.add(call)
        self.open_calls.add(call)
        return call

    def add(self, call: ToolCall) -> None:
        self._end_message()
        if id(call) not in self._in_turn:
            self._in_turn.add(id(call))
            self.calls.append(call)
            self.events.append(call)

    def result(self, call_id: Any, value: Any, *, failed: bool | None, name: str | None = None) -> None:
        call = self.open_calls.find(call_id, name)
        if call is None:
            call = self.call(name, None, call_id)
            self.gap("The response has the result of a call that it does not show.")
        self.finish(call, value, failed=failed)

    def finish(self, call: ToolCall, value: Any, *, failed: bool | None) -> None:
        """`failed` is None where the format has no mark for failure."""
        # A call from an earlier turn that is answered now has run now.
        self.add(call)
        self.open_calls.close(call)
        self._results += 1
        self.step_answered = True
        if isinstance(value, list) and value and all(isinstance(p, dict) and is_text(p) for p in value):
            value = "".join(part["text"] for part in value)
        call.pending, call.unproved = False, "success" if failed is None else UNSET
        if failed:
            error = error_text(value)
            call.error = DENIED if error.startswith(_DENIALS) else error
        else:
            call.result = value

    def hold(self, call: ToolCall | None) -> None:
        """The call awaits approval."""
        if call:
            call.pending = True
        else:
            self.waiting = True
            self.gap("The response asks to approve a call that it does not show.")

    def hold_unanswered(self) -> None:
        self.waiting = True
        for call in self.calls:
            call.pending = not self.open_calls.is_answered(call) and call.error is None

    def drop(self, call: ToolCall) -> None:
        """The call was no call to a tool of the agent's."""
        self.open_calls.close(call)
        self._leave_out([call])
