"""Responses that were stored earlier."""

from pathlib import Path
from typing import Annotated, Any

from msgspec.structs import replace

from ci_eval.errors import Located, NoResponse, RunError
from ci_eval.formats.evidence import Evidence
from ci_eval.formats.reading import Turn
from ci_eval.syntax import documents
from ci_eval.syntax.shapes import FILE
from ci_eval.system import files
from ci_eval.targets.base import Connection, Session, Target
from ci_eval.targets.context import Environment, Message, TrialContext
from ci_eval.text import jsontext
from ci_eval.text.wording import count, quote


class Recorded(Target):
    """A JSONL file of responses, each with an id. Lines that share an id are that case's trials, in order."""

    kind = "recorded"
    value: Annotated[Path, FILE]

    def open(self, environment: Environment) -> Connection:
        return _Recording(self)


class _Recording(Connection):
    # A recorded outage would be the same each time.
    repeats_trials = False

    def __init__(self, target: Recorded) -> None:
        super().__init__(target)
        self._name = files.shown(target.value)
        self._lines: dict[str, list[Any]] = {}
        for line, response in documents.json_lines(target.value, jsontext.UNAMBIGUOUS):
            if not isinstance(response, dict) or response.get("id") is None:
                raise RunError(Located(self._name, line, 'expected an object with an "id"'))
            self._lines.setdefault(jsontext.as_text(response.pop("id")), []).append(response)
        if not self._lines:
            raise RunError(f"{self._name}: holds no responses")

    def session(self, trial: TrialContext) -> Session:
        return _Playback(self)

    def line_for(self, trial: TrialContext) -> Any:
        case, number = trial.case, trial.number
        stored = self._lines.get(case, [])
        if number >= len(stored):
            held = f"{count(len(stored), 'line')} with the id {quote(case)}"
            raise NoResponse(f"{self._name} has {held}, and trial {number + 1} needs one.")
        return stored[number]


class _Playback(Session):
    def __init__(self, recording: _Recording) -> None:
        super().__init__(recording.target)
        self._recording = recording

    def respond(self, message: Message) -> Evidence:
        try:
            response, turn = self._this_turn(message, self._recording.line_for(message.trial))
            evidence = self.target.reading.read(response, turn)
        except NoResponse as error:
            response, evidence = None, self.broke_off(message, error)
        seconds = response.get("seconds") if isinstance(response, dict) else None
        return replace(evidence, seconds=float(seconds or 0) if jsontext.is_amount(seconds) else 0.0)

    def _this_turn(self, message: Message, line: Any) -> tuple[Any, Turn]:
        script, played = message.trial.script, len(message.earlier)
        if len(script) == 1:
            return line, Turn(message.sent)
        if isinstance(line.get("turns"), list):
            if played >= len(line["turns"]):
                raise NoResponse(f"The recorded conversation has only {count(played, 'turn')}.")
            return line["turns"][played], Turn(message.sent)
        from ci_eval.formats.known import recognise

        transcript = recognise(line, message.sent)
        if not transcript or not transcript.found_start:
            raise NoResponse(
                f"The recorded line has no user message {quote(message.input)}. For a conversation, record its whole "
                'message list, or a response for each turn under "turns".'
            )
        return line, Turn(message.sent, script[played + 1 :])
