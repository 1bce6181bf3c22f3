"""Playing one trial: the turns of its conversation."""

from ci_eval.capture.inbox import TrialKey
from ci_eval.manifest.suite import Case
from ci_eval.model.conversation import conversation
from ci_eval.model.run import Run
from ci_eval.targets.base import Brief, Connection
from ci_eval.trial.grading import expected_statuses


def converse(connection: Connection, case: Case, number: int) -> Run:
    with connection.trial(Brief(TrialKey(case.id, number), case.inputs, case.context, case.timeout)) as dialogue:
        for index, input in enumerate(case.inputs):
            turn = dialogue.send(input)
            if turn.status == "error" and (turn.gap("response") or "error" not in expected_statuses(case, index)):
                break
    return conversation(dialogue.turns) if case.turn_checks else dialogue.turns[0]
