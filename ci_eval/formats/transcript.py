"""What every format is read into: it hands each value to the format that knows it, and leaves out earlier turns."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from ci_eval.formats.base import Json, StreamEvent, messages_in, user_texts
from ci_eval.formats.earlier import History
from ci_eval.formats.evidence import Evidence, is_from_user
from ci_eval.formats.framing import DONE
from ci_eval.formats.suspicions import in_foreign_event
from ci_eval.formats.turn_events import TurnEvents
from ci_eval.model.record import Entry
from ci_eval.worker.history import TEXT_TYPES

_THOUGHTS = "reasoning", "thinking", "reasoning_content"
# Blocks that hold neither a call nor anything that was said.
_SILENT = frozenset(
    {"redacted_thinking", "compaction", "container_upload", "fallback"}
    | {"image", "image_url", "audio", "input_audio", "video", "file", "document", "input_image", "input_file"}
    | {"text-plain", "search_result", "mcp_tool_listing", "source", "source-url", "source-document", "reasoning-file"}
)


def _not_mine(value: Any, into: "Transcript") -> bool:
    return False


class Format(NamedTuple):
    """Readers for one format. Each returns False, and touches nothing, for a value that is not its own."""

    response: Callable[[Json, "Transcript"], bool] = _not_mine
    message: Callable[[Json, "Transcript"], bool] = _not_mine
    block: Callable[[Json, "Transcript"], bool] = _not_mine
    stream: Callable[[list[StreamEvent], "Transcript"], bool] = _not_mine


class Transcript(TurnEvents):
    """`sent` is the conversation's inputs up to this turn. Reading ends where `until`, the next one, was said."""

    def __init__(self, formats: Sequence[Format], sent: Sequence[Any] = (), until: Sequence[Any] = ()) -> None:
        super().__init__()
        self._formats, self._sent = formats, sent
        texts = [text.strip() for value in sent for text in user_texts(value)]
        self._start = texts[-1] if texts else ""
        self._repeats_left = texts.count(self._start)
        self._earlier, self._is_in_history = set(texts) - {self._start}, False
        self._until = user_texts(until[0])[-1].strip() if until else None
        self.ended = False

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
        return super().to_evidence()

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

    # Where the turn starts and ends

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

    @cached_property
    def _history(self) -> History:
        given = Transcript(self._formats)
        with suppress(TypeError, AttributeError, LookupError, ValueError):  # An input may be any JSON.
            given.messages([message for input in self._sent for message in messages_in(input)])
        return History(given.to_evidence().events)
