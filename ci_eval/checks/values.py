"""Checks that read the reply, all that was said, or another value in the record."""

from typing import Annotated, Any, ClassVar

import msgspec

from ci_eval.checks.base import PASS, Check, Graders, Outcome, require_no_gap
from ci_eval.errors import CannotTell
from ci_eval.evidence.questions import require_every_call
from ci_eval.model.record import NOT_TEXT, TrialRecord
from ci_eval.syntax.paths import PATH, Lookup
from ci_eval.syntax.shapes import Invalid
from ci_eval.text import jsontext
from ci_eval.text.wording import suggest
from ci_eval.worker.serialise import holds_bytes
from ci_eval.worker.watched import TOO_LARGE

_SPOKEN = "reply", "said", "transcript"
_OF_WORLD = "state", "changes"
_OF_ENDING = "answered_by", "status", "error", "usage", "cost", "seconds"
_READABLE = (*_SPOKEN, *_OF_WORLD, "input", "metadata", "tool_calls", *_OF_ENDING)


def _part_of_record(path: Lookup) -> Lookup:
    if path.first not in _READABLE:
        raise Invalid(f'a record has no "{path.first}". {suggest(path.first, _READABLE)}')
    return path


RECORD_PATH = PATH.then(_part_of_record)


class ValueCheck(Check):
    of: Annotated[Lookup | None, RECORD_PATH, "What to read instead, such as said or metadata."] = None

    # A pass stands even if the agent made more calls than we saw.
    finds: ClassVar[bool] = False

    @property
    def reads_calls(self) -> bool:
        return self.of is not None and self.of.first == "tool_calls"

    @property
    def needs_state(self) -> bool:
        return self.of is not None and self.of.first in _OF_WORLD

    def examine(self, value: Any) -> Outcome:
        raise NotImplementedError

    def evaluate(self, record: TrialRecord, graders: Graders) -> Outcome:
        outcome = self.examine(value := self.subject(record))
        if isinstance(value, str) and NOT_TEXT in record.gaps and not self.finds and self._reads_words:
            raise CannotTell(f"Cannot tell. {NOT_TEXT.reason}")
        return self.settled(record, outcome)

    @property
    def _reads_words(self) -> bool:
        return not self.of or self.of.first in _SPOKEN

    def subject(self, record: TrialRecord) -> Any:
        if not self.of:
            return record.reply
        if found := self.found_in(record):
            return found[0]
        if self.reads_calls:
            require_every_call(record)
        if self.needs_state and getattr(record, self.of.first) is msgspec.UNSET:
            raise CannotTell("The world's state was not read in this trial, or was too large to store.")
        raise CannotTell(f'The trial has nothing at "{self.of.text}".')

    def found_in(self, record: TrialRecord) -> list[Any]:
        """The value at `of`, if there is one."""
        assert self.of
        name = self.of.first
        part = "\n\n".join(record.said) if name == "said" else getattr(record, name)
        if part is msgspec.UNSET:
            return []
        if name == "changes" and record.state_notes and record.state_notes.left_out:
            raise CannotTell("Cannot tell. The stored record leaves out some changes.")
        part = part if name == "state" else msgspec.to_builtins(part)
        part = list(part) if isinstance(part, tuple) else part
        try:
            return [self.of.pick({name: jsontext.opened(part) if self.of.query else part}, through_text=True)]
        except LookupError:
            return []

    def settled(self, record: TrialRecord, outcome: Outcome) -> Outcome:
        """The outcome, unless calls that we did not see could overturn it."""
        if self.of and self.reads_calls:
            one_call = not self.of.many and not self.of.text.endswith("tool_calls")
            if not one_call and not (self.finds and outcome.passed):
                require_every_call(record)
        if self.of and outcome.passed and not self.finds:
            self._require_whole(record, self.of)
        return outcome

    def _require_whole(self, record: TrialRecord, path: Lookup) -> None:
        """A count may be too low, and a call's null may only mean that nobody saw how it ended."""
        if path.first in ("usage", "cost"):
            require_no_gap(record, "tokens", "cost")
        if self.reads_calls and self._reads_too_large(record, path):
            raise CannotTell(f'Cannot tell. A value at "{path.text}" was too large to record.')
        if self.reads_calls and path.text.endswith(("error", "result")):
            reads_error = path.text.endswith("error")
            if call := next(
                (c for c in record.tool_calls if c.may_have_failed and (reads_error or c.result is None)), None
            ):
                raise CannotTell(f'Cannot tell. Nothing shows how "{call.name}" ended. Use tool_called with `result`.')

    def _reads_too_large(self, record: TrialRecord, path: Lookup) -> bool:
        # A path that names several values passes over those that it cannot enter.
        for call in record.tool_calls if path.many else ():
            arguments = call.arguments if isinstance(call.arguments, dict) else {}
            values = [*arguments.items(), ("result", call.result)]
            if any(value == TOO_LARGE and key in path.text for key, value in values):
                return True
        return TOO_LARGE in jsontext.as_text(self.subject(record))


class ForbiddingCheck(ValueCheck):
    """It reads every message or turn, and does not pass on what could not be seen."""

    @property
    def forbids(self) -> bool:
        return True

    def evaluate(self, record: TrialRecord, graders: Graders) -> Outcome:
        values = self._values(record)
        for value in values:
            if not (outcome := self.examine(value)).passed:
                return outcome
        if self.of and any(holds_bytes(jsontext.as_text(value)) for value in values):
            raise CannotTell(f'Cannot tell. There are bytes that are not text at "{self.of.text}".')
        if self.reads_calls:
            self._require_arguments(record, values[0])
        elif self._reads_words:
            self._require_every_word(record)
        return self.settled(record, PASS)

    def _values(self, record: TrialRecord) -> list[Any]:
        if not self.of or self.of.text.removeprefix("$.") == "said":
            return record.said or [""]
        if self.reads_calls:
            return [self.subject(record)]
        return [value for part in (*record.turns, record) for value in self.found_in(part)] or [self.subject(record)]

    def _require_every_word(self, record: TrialRecord) -> None:
        for gap in record.gaps:
            if gap.hides_text:
                raise CannotTell(f"Cannot tell. {gap.reason}")
            if gap.part is not None and not (outcome := self.examine(gap.part)).passed:
                raise CannotTell(f"Cannot tell whether this was said to the user. {outcome.message}. {gap.reason}")

    def _require_arguments(self, record: TrialRecord, value: Any) -> None:
        assert self.of
        require_every_call(record)
        # A path that names several values passes over the calls that it cannot enter.
        skips = self.of.many and any(not isinstance(call.arguments, dict) for call in record.tool_calls)
        if "arguments" in self.of.text and (skips or (value is None and self.of.text.endswith("arguments"))):
            raise CannotTell("Cannot tell. The arguments of a call were not recorded, or are not a JSON object.")
