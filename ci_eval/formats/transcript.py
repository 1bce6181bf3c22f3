"""What every format is read into: it puts messages and calls in order, and leaves out earlier turns."""

import itertools
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from ci_eval.errors import Outage
from ci_eval.formats import endings
from ci_eval.formats.base import Json, StreamEvent, error_text, messages_in, parse_arguments, user_texts
from ci_eval.formats.earlier import History
from ci_eval.formats.evidence import Event, Evidence, Suspicion, is_from_user, reply_in
from ci_eval.formats.framing import DONE
from ci_eval.formats.pairing import OpenCalls
from ci_eval.formats.suspicions import in_foreign_event
from ci_eval.formats.usage import Charge, models_in, read_charge, usage_in
from ci_eval.model.record import DENIED, Entry, Gap, Offer, Status, ToolCall, Usage
from ci_eval.text import jsontext
from ci_eval.text.thoughts import split_thought, thought_in
from ci_eval.text.wording import clip, quote
from ci_eval.worker.history import TEXT_TYPES, is_text

ONE_RESPONSE = Gap("calls", "A single model response may be only the last step of a loop.", waivable=True)
_THOUGHTS = "reasoning", "thinking", "reasoning_content"
# Blocks that hold neither a call nor anything that was said.
_SILENT = frozenset(
    {"redacted_thinking", "compaction", "container_upload", "fallback"}
    | {"image", "image_url", "audio", "input_audio", "video", "file", "document", "input_image", "input_file"}
    | {"text-plain", "search_result", "mcp_tool_listing", "source", "source-url", "source-document", "reasoning-file"}
)
# Frameworks mark a denial only by these words.
_DENIALS = (
    "Tool execution was not approved",
    "User rejected the tool call",
    "The tool call was denied",
    "This tool call is rejected",
)
# Steps are numbered across transcripts, since those of a response and of hooks are merged.
_steps = itertools.count(1)


def _not_mine(value: Any, into: "Transcript") -> bool:
    return False


class Format(NamedTuple):
    """Readers for one format. Each returns False, and touches nothing, for a value that is not its own."""

    response: Callable[[Json, "Transcript"], bool] = _not_mine
    message: Callable[[Json, "Transcript"], bool] = _not_mine
    block: Callable[[Json, "Transcript"], bool] = _not_mine
    stream: Callable[[list[StreamEvent], "Transcript"], bool] = _not_mine


class Transcript:
    """`sent` is the conversation's inputs up to this turn. Reading ends where `until`, the next one, was said."""

    def __init__(self, formats: Sequence[Format], sent: Sequence[Any] = (), until: Sequence[Any] = ()) -> None:
        self._formats, self._sent = formats, sent
        texts = [text.strip() for value in sent for text in user_texts(value)]
        self._start = texts[-1] if texts else ""
        self._repeats_left = texts.count(self._start)
        self._earlier, self._is_in_history = set(texts) - {self._start}, False
        self._until = user_texts(until[0])[-1].strip() if until else None
        self._heard: list[str] | None = None
        self._results = 0
        self._scope: Gap | None = ONE_RESPONSE
        self.open_calls = OpenCalls()
        self.ended = False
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

    @property
    def found_start(self) -> bool:
        return self._repeats_left <= 0

    def to_evidence(self) -> Evidence:
        if self._is_in_history and not self.found_start:
            self._leave_out_history()
        elif not self.found_start and any(map(messages_in, self._sent)):
            # It may repeat the history without the user's messages.
            self._end_message()
            self._leave_out(self._history.at_start_of(self.events))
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

    # Handing a value to the format that knows it

    def response(self, value: Json) -> bool:
        return any(known.response(value, self) for known in self._formats)

    def stream(self, events: list[StreamEvent]) -> bool:
        return any(known.stream(events, self) for known in self._formats)

    def message(self, value: Any) -> bool:
        return isinstance(value, dict) and any(known.message(value, self) for known in self._formats)

    def messages(self, values: list[Any]) -> bool:
        """Whether any of them was a message."""
        recognised = False
        for value in values:
            if self.ended:
                break
            if self.message(value):
                recognised = True
            else:
                self.unknown("a message", value)
        return recognised

    def blocks(self, content: Any) -> None:
        for block in content if isinstance(content, list) else [content]:
            if isinstance(block, str):
                self.text(block)
            elif block is not None and not (isinstance(block, dict) and self._block(block)):
                self.unknown("a block", block)

    def _block(self, block: Json) -> bool:
        kind = block.get("type")
        if kind in TEXT_TYPES:
            self.text(block["text"])
        elif kind in _THOUGHTS:
            self.thought(block)
        elif kind == "refusal":
            self.refusal(block.get("refusal") or block.get("text"))
        else:
            return kind in _SILENT or any(known.block(block, self) for known in self._formats)
        return True

    def own_events(
        self, events: list[StreamEvent], is_known: Callable[[Json], bool], names: tuple[str, ...] = ()
    ) -> list[Json]:
        """The data of a format's events, whose names start with one of `names`, if they have any."""
        kept = []
        for event in events:
            if isinstance(event.data, dict) and is_known(event.data):
                kept.append(event.data)
            elif not event.is_unnamed and not event.name.startswith(names):
                self.suspicions += in_foreign_event(event)
            elif not isinstance(event.data, str):
                self.unknown("an event", event.data)
            elif event.data.strip() not in ("", DONE):
                self.lose("An event of the stream is not JSON, so part of the response is lost.")
        return kept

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

    def user(self, content: Any) -> None:
        """A user's message. One that carries a tool result does not start a turn."""
        self._heard, results = [], self._results
        self.blocks(content)
        parts, self._heard = self._heard, None
        said = {"".join(parts).strip(), *(part.strip() for part in parts)} if self._results == results else set()
        if not self.found_start and said:
            self._is_in_history = not said.isdisjoint(self._earlier)
            self._leave_out_history()
        if not self.found_start and self._start in said:
            self._repeats_left -= 1
            if self.found_start:
                self._begin_turn()
        elif self.found_start and self._until in said:
            self.ended = True
            return
        if any(parts):
            self._end_message()
            self.events.append(Entry("user", "".join(parts), agent=self.agent))

    def _leave_out_history(self) -> None:
        """An agent that trims its history or rewords the user's message hides where the turn starts."""
        if not self._history:
            return
        self._end_message()
        repeated = self._history.among(self.events)
        if repeated and len(repeated) == sum(not is_from_user(event) for event in self.events):
            self._begin_turn()
        else:
            self._leave_out(repeated)

    def _leave_out(self, events: list[Event]) -> None:
        gone = set(map(id, events))
        self.events = [event for event in self.events if id(event) not in gone]
        self.calls = [call for call in self.calls if id(call) not in gone]

    @cached_property
    def _history(self) -> History:
        given = Transcript(self._formats)
        with suppress(TypeError, AttributeError, LookupError, ValueError):  # An input may be any JSON.
            given.messages([message for input in self._sent for message in messages_in(input)])
        return History(given.to_evidence().events)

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
        total = read_charge(usage)
        if total and total.usage.total > (self.usage.total if self.usage else 0):
            self._charges = [total._replace(models=models_in(self._charges))]

    @property
    def usage(self) -> Usage | None:
        return usage_in(self._charges)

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
