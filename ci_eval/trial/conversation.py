"""A trial's turns. The user's side is a script, and then perhaps a simulator."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ci_eval.errors import CapReached, NoResponse, Outage
from ci_eval.evidence.record import record_of
from ci_eval.formats.evidence import Evidence
from ci_eval.manifest.suite import Case
from ci_eval.model.conversation import conversation
from ci_eval.model.record import TrialRecord
from ci_eval.model.results import Trial
from ci_eval.targets.base import Session
from ci_eval.targets.context import Message, TrialContext
from ci_eval.text.wording import count
from ci_eval.trial.fault import Fault
from ci_eval.trial.forbidden_calls import ForbiddenCalls
from ci_eval.trial.grading import expected_statuses, with_silence_settled
from ci_eval.trial.helpers import Helpers, spent_on
from ci_eval.trial.open_target import OpenTarget
from ci_eval.trial.user import OpenUser
from ci_eval.trial.world import OpenWorld


class Conversation(NamedTuple):
    record: TrialRecord
    has_begun: bool = True
    # What spoiled the agent's last turn.
    outage: Outage | None = None
    simulator_answers: Sequence[TrialRecord] = ()
    # An outage of the simulator outlasted its retries.
    lost_simulator: bool = False

    @property
    def unspoiled_turns(self) -> Sequence[TrialRecord]:
        return _unspoiled(self.record.each_turn, self.outage) if self.has_begun else ()

    def with_spending(self, trial: Trial) -> Trial:
        if not (self.simulator_answers or self.lost_simulator):
            return trial
        usage, cost = spent_on(self.simulator_answers)
        return replace(trial, outage=trial.outage or self.lost_simulator, simulator_usage=usage, simulator_cost=cost)


def converse(
    case: Case,
    context: TrialContext,
    agent: OpenTarget,
    session: Session,
    world: OpenWorld,
    helpers: Helpers,
    on_turn: Callable[[list[TrialRecord], Sequence[TrialRecord]], None],
    calls: ForbiddenCalls | None,
) -> Conversation:
    """`on_turn` is given the turns so far and those that no outage spoiled, after each that may not be the last."""
    user, outage = OpenUser(case, context, helpers.simulator), None
    turns: list[TrialRecord] = []
    try:
        for input in user.inputs(turns):
            message = Message(context, input, tuple(turns), world.folder)
            turn, outage = agent.play_turn(session, calls.watching(message) if calls else message)
            turns.append(with_silence_settled(case, len(turns), turn))
            has_broken = _has_broken(case, turns)
            may_go_on = not has_broken and (case.user or len(turns) < len(case.inputs))
            # The turn that an outage ended may have undone a change.
            if may_go_on or (outage and len(turns) > 1):
                world.note_turn(len(turns))
                on_turn(turns, _unspoiled(turns, outage))
            if has_broken:
                break
    except CapReached:
        # We stopped it ourselves, and a later turn might have undone a change. A call cannot be undone.
        if turns and not (calls and calls.has_kept):
            world.forget_changes()
            on_turn(turns, _unspoiled(turns, outage))
        raise
    log = session.finish()
    if turns:
        turns[-1] = _last_turn(turns, log, was_cut_short=user.was_cut_short)
        record = conversation(turns) if case.turn_checks or case.user else turns[0]
        record = replace(record, fault=(user.fault.name, str(user.fault))) if user.fault else record
    else:
        record = never_begun(case, user.fault).record
    return Conversation(record, bool(turns), outage, user.answers, lost_simulator=bool(user.fault))


def _unspoiled(turns: Sequence[TrialRecord], outage: Outage | None) -> Sequence[TrialRecord]:
    return turns[:-1] if outage else turns


def never_begun(case: Case, cause: Fault | None) -> Conversation:
    """The agent was not called, so it made no call and no change."""
    evidence = replace(Evidence().crashed(NoResponse(str(cause)), waivable=True), limits=())
    record = record_of(evidence, case.opening)
    return Conversation(replace(record, changes=[]) if case.world and case.world.has_state else record, has_begun=False)


def _has_broken(case: Case, turns: list[TrialRecord]) -> bool:
    last = turns[-1]
    return last.status == "error" and (last.crashed or "error" not in expected_statuses(case, len(turns) - 1))


def _last_turn(turns: list[TrialRecord], log: str, *, was_cut_short: bool) -> TrialRecord:
    last = replace(turns[-1], log=turns[-1].log + log)
    if was_cut_short and last.status in ("completed", "waiting"):
        return replace(last, status="truncated", error=f"The user had not finished after {count(len(turns), 'turn')}.")
    return last
