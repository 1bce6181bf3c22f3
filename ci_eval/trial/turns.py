"""The user's side of a trial: a script, or a simulator."""

from msgspec.structs import replace

from ci_eval.errors import Outage
from ci_eval.manifest.suite import Case
from ci_eval.model.record import TrialRecord
from ci_eval.targets.base import Session
from ci_eval.text.wording import count
from ci_eval.trial import simulator
from ci_eval.trial.graders import TrialGraders
from ci_eval.trial.grading import expected_statuses, with_silence_settled


class Fault(Exception):
    """A part of the trial that is not the agent has failed."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name


def converse(dialogue: Session, graders: TrialGraders) -> None:
    case = graders.case
    for input in case.inputs:
        dialogue.send(input)
        if _has_broken(case, dialogue):
            return
    while case.user:
        # Also after the last turn allowed, which may have been all that the user needed.
        line = _next_line(dialogue.turns, graders)
        if line.text.strip() and len(dialogue.turns) >= case.user.max_turns:
            error = f"The user had not finished after {count(len(dialogue.turns), 'turn')}."
            if dialogue.turns[-1].status in ("completed", "waiting"):
                dialogue.turns[-1] = replace(dialogue.turns[-1], status="truncated", error=error)
            return
        # A message that ends the conversation may be "yes, go ahead", so it is delivered too.
        if line.text.strip():
            dialogue.send(line.text)
        if line.is_last or _has_broken(case, dialogue):
            return


def _has_broken(case: Case, dialogue: Session) -> bool:
    if dialogue.turns[-1].status != "error":
        return False
    index = len(dialogue.turns) - 1
    turn = dialogue.turns[index] = with_silence_settled(case, index, dialogue.turns[index])
    return turn.status == "error" and bool(turn.gap("response") or "error" not in expected_statuses(case, index))


def _next_line(turns: list[TrialRecord], graders: TrialGraders) -> simulator.Line:
    helper, user = graders.crew.simulator, graders.case.user
    assert helper and user
    prompt = simulator.prompt_for(user, turns)

    def attempt() -> tuple[simulator.Line | None, TrialRecord]:
        for asked in prompt, prompt + simulator.REMINDER:
            answer = graders.ask(helper, asked)
            if graders.cassette and graders.cassette.cap:
                raise graders.cassette.cap
            if line := simulator.line_in(answer, is_first=not turns):
                break
        return line, answer

    try:
        return helper.insist(graders.case.id, attempt)
    except Outage as outage:
        graders.gave_up = True
        raise Fault("simulator", f"The simulator gave no usable answer. {outage}") from None
