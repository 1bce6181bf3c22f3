"""Playing one trial: its world, its turns and its checks, from the start again after an outage."""

from typing import TYPE_CHECKING

from ci_eval.errors import NoResponse, Outage
from ci_eval.formats.evidence import Evidence
from ci_eval.model.conversation import conversation
from ci_eval.model.results import CheckResult, Trial
from ci_eval.targets.base import Connection, Session
from ci_eval.trial import turns
from ci_eval.trial.graders import TrialGraders
from ci_eval.trial.grading import grade, shows_forbidden
from ci_eval.trial.turns import Fault

if TYPE_CHECKING:
    from ci_eval.trial.world import OpenWorld


def play(connection: Connection, graders: TrialGraders) -> Trial:
    case, cassette, meter, attempts = graders.case, graders.cassette, graders.crew.meter, 0

    def attempt() -> tuple[_Take, Outage | None]:
        nonlocal attempts
        take = _Take(connection.trial(graders.brief), graders)
        try:
            if cassette:
                cassette.rewind()
            take.act()
            if cassette and cassette.cap:
                raise cassette.cap
            outage, bills = take.dialogue.outage, take.dialogue.bills
            if meter:
                admitted = 0 if attempts else case.least_turns
                meter.charge("agent", bills, calls=max(len(bills) - admitted, 0), is_outage=bool(outage))
            attempts += 1
            take.gave_up = bool(outage) and not shows_forbidden(case, take.run)
        except BaseException:
            take.close()
            raise
        # A worker that is not needed while the judge thinks can play another trial.
        if take.gave_up or not graders.lease:
            take.close()
        return take, outage if take.gave_up else None

    take = connection.persist(case.id, attempt)
    try:
        trial = grade(case, take.run, graders)
    finally:
        take.close()
    return graders.charge(take.finish(trial))


class _Take:
    """One attempt at a trial."""

    gave_up = False
    _scene: "OpenWorld | None" = None
    _fault: Fault | None = None
    _teardown_fault: Fault | None = None

    def __init__(self, dialogue: Session, graders: TrialGraders) -> None:
        case = self._case = graders.case
        self.dialogue, self._graders = dialogue, graders
        graders.is_live = True
        if case.is_graded_in_place:
            graders.lease = self.dialogue.lease or graders.crew.new_lease()

    def act(self) -> None:
        case, dialogue = self._case, self.dialogue
        try:
            if case.world:
                self._set_up()
            turns.converse(dialogue, self._graders)
        except Fault as fault:
            self._fault = fault
        dialogue.finish()
        if not dialogue.turns:
            draft = Evidence().crash(NoResponse(str(self._fault)), waivable=True)
            draft.waive()
            self.run = draft.to_record(case.opening)
            return
        self.run = conversation(dialogue.turns) if case.turn_checks or case.user else dialogue.turns[0]
        if self._scene:
            try:
                self.run = self._scene.with_changes(self.run)
            except Fault as fault:
                self._fault = self._fault or fault
        if self._fault:
            self.run.fault = self._fault.name, str(self._fault)

    def _set_up(self) -> None:
        from ci_eval.trial.world import OpenWorld

        graders = self._graders
        assert self._case.world and graders.lease
        self._scene = OpenWorld(graders.crew, self._case.world, self.dialogue, graders.lease)
        self._scene.set_up()
        graders.folder = self.dialogue.folder

    def close(self) -> None:
        graders = self._graders
        if not graders.is_live:
            return
        graders.is_live = False
        try:
            if self._scene:
                self._teardown_fault = self._scene.tear_down()
        finally:
            if graders.lease:
                graders.lease.close()
                graders.lease = None
            self.dialogue.close()

    def finish(self, trial: Trial) -> Trial:
        trial.outage = self.gave_up
        if fault := self._teardown_fault:
            # The trial was whole by then, so its verdict stands.
            trial.verdict = "warned" if trial.verdict == "passed" else trial.verdict
            trial.checks.append(CheckResult(fault.name, "soft", False, 0.0, str(fault), error=True))
        if self._scene:
            trial.run = self._scene.as_stored(trial.run, self._case)
        return trial
