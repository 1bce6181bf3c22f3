"""What every format is read into. Call pairing, history trimming and the choice of the reply live here."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ci_eval.model.run import Run, Status, ToolCall, Usage, total_usage
from ci_eval.text import jsontext
from ci_eval.text.wording import clip

Json = dict[str, Any]


class Event(NamedTuple):
    name: str
    data: Any


def _not_mine(value: Any, into: "Transcript") -> bool:
    return False


class Format(NamedTuple):
    """Readers for one format. Each returns False, and touches nothing, for a value that is not its own."""

    response: Callable[[Json, "Transcript"], bool] = _not_mine
    message: Callable[[Json, "Transcript"], bool] = _not_mine
    block: Callable[[Json, "Transcript"], bool] = _not_mine
    stream: Callable[[list[Event], "Transcript"], bool] = _not_mine


_STOPS: dict[Status, str] = {
    "completed": "stop end_turn stop_sequence tool_use tool_call tool_calls function_call completed complete eos",
    "truncated": "length max_tokens max_output_tokens model_length model_context_window_exceeded pause_turn "
    "max_messages reasoning_deadline_exceeded",
    "refused": "refusal content_filter content_filtered guardrail_intervened safety recitation blocklist spii "
    "prohibited_content image_safety image_prohibited_content image_recitation model_armor",
}
_STATUS_OF = {reason: status for status, reasons in _STOPS.items() for reason in reasons.split()}
# Blocks that hold neither a call nor the reply.
_SILENT = frozenset(
    {"reasoning", "thinking", "redacted_thinking", "reasoning_content", "compaction", "container_upload", "fallback"}
    | {"image", "image_url", "audio", "input_audio", "video", "file", "document", "input_image", "input_file"}
    | {"text-plain", "search_result", "mcp_tool_listing", "source", "source-url", "source-document", "reasoning-file"}
)


def parse_arguments(arguments: Any) -> Any:
    if not isinstance(arguments, str):
        return arguments
    return jsontext.opened(arguments) if arguments.strip() else {}


def error_text(error: Any) -> str:
    if isinstance(error, dict) and isinstance(error.get("message"), str):
        error = error["message"]
    return jsontext.as_text(error) if error and error is not True else "failed"


def _user_texts(value: Any) -> list[str]:
    """The user messages that an input amounts to. An input may itself be a list of messages."""
    messages = value.get("messages") if isinstance(value, dict) else value
    if isinstance(messages, list):
        texts = [m.get("content") for m in messages if isinstance(m, dict) and m.get("role") == "user"]
        if texts:
            return [jsontext.as_text(text).strip() for text in texts]
    return [jsontext.as_text(value).strip()]


class Transcript:
    """`sent` is the conversation's inputs up to this turn. Reading ends where `until`, the next one, was said."""

    def __init__(self, formats: Sequence[Format], sent: Sequence[Any] = (), until: Sequence[Any] = ()) -> None:
        self._formats = formats
        texts = [text for value in sent for text in _user_texts(value)]
        self._start = texts[-1] if texts else ""
        self._repeats_left = texts.count(self._start)
        self._until = _user_texts(until[0])[-1] if until else None
        self._heard: list[str] | None = None
        # By id and by name, the calls of each step that may still lack a result.
        self._open: dict[tuple[str, str], list[tuple[int, deque[ToolCall]]]] = {}
        self._answered: dict[int, ToolCall] = {}
        self._steps = self._results = 0
        self.ended = False
        # The value is of a kind that shows every call, unless something says otherwise.
        self.whole = False
        self.metadata: Json = {}
        self._begin_turn()

    def _begin_turn(self) -> None:
        self.calls: list[ToolCall] = []
        self._in_turn: dict[int, ToolCall] = {}
        self._requests: list[Usage | None] = []
        # A part was not understood, or is missing.
        self.has_gap = False
        # A sub-agent ran out of sight.
        self.has_blind_spot = False
        self.waiting = False
        self._failure: str | None = None
        self.step()

    @property
    def found_start(self) -> bool:
        return self._repeats_left <= 0

    # Handing a value to the format that knows it

    def response(self, value: Json) -> bool:
        return any(known.response(value, self) for known in self._formats)

    def stream(self, events: list[Event]) -> bool:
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
                self.has_gap = True
        return recognised

    def blocks(self, content: Any) -> None:
        for block in content if isinstance(content, list) else [content]:
            if isinstance(block, str):
                self.text(block)
            elif block is not None and not (isinstance(block, dict) and self._block(block)):
                self.has_gap = True

    def _block(self, block: Json) -> bool:
        if block.get("type") in ("text", "input_text", "output_text"):
            self.text(block["text"])
        elif block.get("type") == "refusal":
            self.refusal(block.get("refusal") or block.get("text"))
        else:
            return block.get("type") in _SILENT or any(known.block(block, self) for known in self._formats)
        return True

    def note_unknown_keys(self, message: Json, known: Sequence[str]) -> None:
        for key, value in message.items():
            if value and key not in known and ("tool" in key.lower() or "function" in key.lower()):
                self.has_gap = True

    # What was said

    def user(self, content: Any) -> None:
        """A user's message. One that carries a tool result does not start a turn."""
        self._heard, results = [], self._results
        self.blocks(content)
        parts, self._heard = self._heard, None
        if self._results != results:
            return
        said = {"".join(parts).strip(), *(part.strip() for part in parts)}
        if not self.found_start and self._start in said:
            self._repeats_left -= 1
            if self.found_start:
                self._begin_turn()
        elif self.found_start and self._until in said:
            self.ended = True

    def step(self) -> None:
        """A new message from the model. Only the last one gives the reply and the status."""
        self._steps += 1
        self._text: list[str] = []
        self._after_tool = self.step_answered = False
        self._status: Status = "completed"
        self._stop_reason: str | None = None

    def text(self, text: str) -> None:
        if not isinstance(text, str):
            raise TypeError("a text block holds no text")
        if self._heard is not None:
            self._heard.append(text)
        elif text:
            if self._after_tool:
                self._text, self._after_tool = [], False
            self._text.append(text)

    def answer(self, value: Any) -> None:
        """The final output, where a framework names one."""
        self._text = [jsontext.as_text(value)]

    def refusal(self, text: str | None) -> None:
        self._status = "refused"
        if text:
            self.text(text)

    def ended_as(self, status: Status) -> None:
        self._status = status

    def stop(self, reason: Any, detail: Any = None) -> None:
        status = _STATUS_OF.get(str(reason).lower().replace("-", "_"), "error") if reason else "completed"
        if status != "completed":
            self._status = status
        if status == "error":
            # Such a stop may stand for a call that the model could not finish.
            self.has_gap = True
            self._stop_reason = f"The model stopped with {reason}" + (f": {error_text(detail)}" if detail else ".")

    def end_of_response(self, holder: Json, key: str, detail: Any = None) -> None:
        """The stop of a lone response. An SDK leaves it null when the stream behind it was cut."""
        if key in holder and holder[key] is None:
            self.cut_off()
        self.stop(holder.get(key), detail)

    def fail(self, error: Any) -> None:
        self.has_gap = True
        self._failure = self._failure or error_text(error)

    def cut_off(self) -> None:
        self.fail("The response ended before the model had finished.")

    def spent(
        self, usage: Any, inputs: Sequence[str] = ("input_tokens",), outputs: Sequence[str] = ("output_tokens",)
    ) -> None:
        """Add a request's tokens, each the sum of these keys. If one request has none, there is no total."""
        given = usage if isinstance(usage, dict) else {}
        counts = [[given[key] for key in keys if jsontext.is_amount(given.get(key))] for keys in (inputs, outputs)]
        # Frameworks fill in zeros when the provider reports nothing.
        self._requests.append(Usage(*(int(sum(c)) for c in counts)) if all(counts) and any(map(any, counts)) else None)

    def spent_in_all(self, usage: Usage | None) -> None:
        """A total for the turn, which stands for its requests."""
        if usage and usage.total:
            self._requests = [usage]

    @property
    def usage(self) -> Usage | None:
        return total_usage(self._requests)

    # What was done

    def call(self, name: Any, arguments: Any, call_id: Any = None, *, free_text: bool = False) -> ToolCall:
        if not isinstance(name, str) or not name:
            name, self.has_gap = "(unnamed)", True
        call = ToolCall(name, arguments if free_text else parse_arguments(arguments), str(call_id) if call_id else None)
        self._add(call)
        self._after_tool = True
        for key in ("id", call.id or ""), ("name", name):
            steps = self._open.setdefault(key, [])
            if not steps or steps[-1][0] != self._steps:
                steps.append((self._steps, deque()))
            steps[-1][1].append(call)
        return call

    def _add(self, call: ToolCall) -> None:
        if id(call) not in self._in_turn:
            self._in_turn[id(call)] = call
            self.calls.append(call)

    def unanswered(self, call_id: Any, name: str | None = None) -> ToolCall | None:
        """Ids repeat, so this is the first such call in the latest step that has one."""
        keys = [("id", str(call_id))] if call_id else []
        keys += [("name", name)] if name else [] if call_id else [("id", "")]
        for key in keys:
            steps = self._open.get(key, [])
            while steps:
                calls = steps[-1][1]
                while calls and self.is_answered(calls[0]):
                    calls.popleft()
                if not calls:
                    steps.pop()
                elif key[0] == "name" and call_id and calls[0].id:
                    break
                else:
                    return calls[0]
        return None

    def is_answered(self, call: ToolCall) -> bool:
        return id(call) in self._answered

    def result(self, call_id: Any, value: Any, *, failed: bool = False, name: str | None = None) -> None:
        call = self.unanswered(call_id, name)
        if call is None:
            # A result shows that a call was made, and that we were not shown it.
            call, self.has_gap = self.call(name, None, call_id), True
        self.finish(call, value, failed=failed)

    def finish(self, call: ToolCall, value: Any, *, failed: bool = False) -> None:
        # A call from an earlier turn that is answered now has run now.
        self._add(call)
        self._answered[id(call)] = call
        self._results += 1
        self._after_tool = self.step_answered = True
        if isinstance(value, list) and value and all(isinstance(p, dict) and _is_text(p) for p in value):
            value = "".join(part["text"] for part in value)
        call.pending = False
        if failed:
            call.error = error_text(value)
        else:
            call.result = value

    def reopen(self, call: ToolCall) -> None:
        """The tool paused instead of answering."""
        self._answered.pop(id(call), None)

    def hold(self, call: ToolCall | None) -> None:
        """The call awaits approval."""
        if call:
            call.pending = True
        else:
            self.waiting = self.has_gap = True

    def hold_unanswered(self) -> None:
        self.waiting = True
        for call in self.calls:
            call.pending = not self.is_answered(call) and call.error is None

    def drop(self, call: ToolCall) -> None:
        """The call was only the model's way to give a structured answer."""
        self._answered[id(call)] = call
        self.calls = [other for other in self.calls if other is not call]

    def to_run(self, *, vouched: bool = False) -> Run:
        status, error = self._status, self._failure or self._stop_reason
        if self._failure:
            status = "error"
        elif status == "completed" and (self.waiting or any(call.pending for call in self.calls)):
            status = "waiting"
        return Run(
            reply="".join(self._text),
            status=status,
            tool_calls=tuple(self.calls),
            calls_complete=not self.has_gap and (vouched or (self.whole and not self.has_blind_spot)),
            usage=self.usage,
            error=error and clip(error, 2000),
            metadata=self.metadata,
        )


def _is_text(part: Json) -> bool:
    return isinstance(part.get("text"), str) and part.get("type", "text") in ("text", "input_text", "output_text")
