"""Responses that were stored earlier."""

from pathlib import Path
from typing import Annotated, Any

from ci_eval.errors import CannotGate, NoResponse
from ci_eval.model.run import Run
from ci_eval.syntax import documents
from ci_eval.syntax.shapes import FILE
from ci_eval.system import files
from ci_eval.targets.base import Place, Session, Target
from ci_eval.text import jsontext
from ci_eval.text.wording import count, quote


class Recorded(Target):
    """A JSONL file of responses, each with an id. Lines that share an id are that case's trials, in order."""

    kind = "recorded"
    is_live = False
    value: Annotated[Path, FILE]

    def start(self, place: Place) -> None:
        self.name = files.shown(self.value)
        self.responses: dict[str, list[Any]] = {}
        for line, response in documents.json_lines(self.value):
            if not isinstance(response, dict) or response.get("id") is None:
                raise CannotGate(f'{self.name}:{line}: expected an object with an "id"')
            self.responses.setdefault(jsontext.as_text(response.pop("id")), []).append(response)
        if not self.responses:
            raise CannotGate(f"{self.name}: holds no responses")

    def respond(self, session: Session) -> Run:
        stored = self.responses.get(session.case_id, [])
        if session.number >= len(stored):
            held = f"{count(len(stored), 'line')} with the id {quote(session.case_id)}"
            raise NoResponse(f"{self.name} has {held}, and trial {session.number + 1} needs one.")
        response, turn = stored[session.number], len(session.turns)
        until = session.inputs[turn + 1 :]
        if len(session.inputs) > 1 and isinstance(response.get("turns"), list):
            if turn >= len(response["turns"]):
                raise NoResponse(f"The recorded conversation has only {count(turn, 'turn')}.")
            response, until = response["turns"][turn], ()
        elif len(session.inputs) > 1:
            _require_turn(response, session)
        run = self.read(response, session.sent, until)
        if isinstance(response, dict) and jsontext.is_amount(response.get("seconds")):
            run.seconds = float(response["seconds"])
        return run


def _require_turn(response: Any, session: Session) -> None:
    from ci_eval.formats.known import recognise

    transcript = recognise(response, session.sent)
    if not transcript or not transcript.found_start:
        raise NoResponse(
            f"The recorded line has no user message {quote(session.input)}. For a conversation, record its whole "
            'message list, or a response for each turn under "turns".'
        )
