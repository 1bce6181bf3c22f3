"""Playing one trial: the turns of its conversation, from the start again after an outage."""

from typing import NamedTuple

from ci_eval.capture.inbox import TrialKey
from ci_eval.capture.tape import Tape
from ci_eval.errors import Outage
from ci_eval.manifest.suite import Case
from ci_eval.model.conversation import conversation
from ci_eval.model.run import Run
from ci_eval.targets.base import Brief, Connection
from ci_eval.trial.grading import expected_statuses, shows_forbidden
from ci_eval.trial.meter import Meter


class Played(NamedTuple):
    run: Run
    outage: Outage | None
    bills: list[float | None]


def converse(
    connection: Connection, case: Case, number: int, meter: Meter | None = None, tape: Tape | None = None
) -> tuple[Run, bool]:
    """The run, and whether an outage outlasted its retries."""
    attempts = 0

    def attempt() -> tuple[tuple[Run, bool], Outage | None]:
        nonlocal attempts
        if tape:
            tape.rewind()
        run, outage, bills = converse_once(connection, case, number, tape)
        if tape and tape.cap:
            raise tape.cap
        if meter:
            meter.charge("agent", bills, calls=len(bills) if attempts else 0, is_outage=bool(outage))
        attempts += 1
        if outage and shows_forbidden(case, run):
            outage = None
        return (run, bool(outage)), outage

    return connection.persist(case.id, attempt)


def converse_once(connection: Connection, case: Case, number: int, tape: Tape | None = None) -> Played:
    with connection.trial(Brief(TrialKey(case.id, number), case.inputs, case.context, case.timeout, tape)) as dialogue:
        for index, input in enumerate(case.inputs):
            turn = dialogue.send(input)
            if turn.status == "error" and (turn.gap("response") or "error" not in expected_statuses(case, index)):
                break
    return Played(
        conversation(dialogue.turns) if case.turn_checks else dialogue.turns[0], dialogue.outage, dialogue.bills
    )
