"""Playing one trial: its world, its turns and its checks."""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import NamedTuple
from uuid import uuid4

from msgspec.structs import replace

from ci_eval.checks.base import Check
from ci_eval.errors import Outage
from ci_eval.manifest.suite import Case
from ci_eval.model.conversation import conversation
from ci_eval.model.record import TrialRecord, total_usage
from ci_eval.model.report import timestamp
from ci_eval.model.results import CheckResult, Trial
from ci_eval.reuse.cassette import Cassette, Playback
from ci_eval.targets.context import TrialContext
from ci_eval.trial import stages
from ci_eval.trial.conversation import Conversation, converse, never_begun
from ci_eval.trial.fault import Fault
from ci_eval.trial.forbidden_calls import ForbiddenCalls, is_look_due
from ci_eval.trial.graders import TrialGraders
from ci_eval.trial.grading import grade_ahead, has_failed_for_good, shows_forbidden
from ci_eval.trial.helpers import Helpers
from ci_eval.trial.keeper import Keeper
from ci_eval.trial.open_target import OpenTarget
from ci_eval.trial.world import OpenWorld


class Played(NamedTuple):
    trial: Trial
    playback: Playback
    # The judge was asked, and left a check without a result.
    awaits_judge: bool = False


class _UnderWay(NamedTuple):
    """A trial, which tells its keeper how far it has come."""

    case: Case
    context: TrialContext
    world: OpenWorld
    graders: TrialGraders
    keeper: Keeper

    def keep(self, trial: Trial, *, awaits_judge: bool = True) -> None:
        if self.keeper.is_keeping:
            stored = _played(self.world.as_stored(trial), self.context).trial
            self.keeper.keep(stored, self.context, awaits_judge=awaits_judge)

    def keep_if_forbidden(self, record: TrialRecord, unspoiled: Sequence[TrialRecord]) -> None:
        if self.keeper.is_keeping and _must_count(self.case, record, unspoiled, self.graders):
            self._keep_cut_short(record)
        else:
            self.keeper.take_back()

    def _keep_cut_short(self, record: TrialRecord) -> None:
        self.keep(stages.cut_short(self.case, record, self.graders), awaits_judge=False)

    def _grade_ahead(self, record: TrialRecord, is_due: Callable[[Check, int | None], bool]) -> None:
        for result in grade_ahead(self.case, record, self.graders, is_due):
            if self.keeper.is_keeping and _is_intolerable(result):
                self._keep_cut_short(record)

    def forbidden_calls(self, agent: OpenTarget) -> ForbiddenCalls | None:
        def keep(record: TrialRecord) -> None:
            self.keeper.keep(stages.cut_short(self.case, record, self.graders), self.context, awaits_judge=False)

        has_use = self.keeper.is_keeping and self.context.watched
        return ForbiddenCalls(self.case, keep, has_relay="mcp" in agent.target.given) if has_use else None

    def after_turn(self, turns: list[TrialRecord], unspoiled: Sequence[TrialRecord]) -> None:
        is_due = self.keeper.is_keeping and is_look_due(len(turns))
        if is_due and any(c.forbids or c.is_always for c in self.case.all_checks()):
            self.keep_if_forbidden(self.world.with_changes_so_far(conversation(turns)), unspoiled)
        # Also where nothing is kept, so that a check sees the same moment however the trial is run.
        ended = enumerate(self.case.turn_checks[: len(unspoiled)], 1)
        if due := {turn for turn, checks in ended if any(c.is_always and c.calls_out for c in checks)}:
            record = self.world.with_changes_so_far(conversation(turns))
            self._grade_ahead(record, lambda check, turn: turn in due and check.is_always and check.calls_out)

    def graded(self, talk: Conversation) -> tuple[Trial, bool]:
        """And whether it awaits the judge. It is kept before each step that may take long."""
        case = self.case
        if case.is_graded_in_place and any(check.calls_out and not check.asks_judge for check in case.all_checks()):
            self.keep_if_forbidden(talk.record, talk.unspoiled_turns)
            if not talk.outage:
                self._grade_ahead(talk.record, lambda check, _: check.calls_out and not check.asks_judge)
        trial = talk.with_spending(stages.before_judge(case, talk.record, self.graders))
        if talk.outage or trial.outage:
            return replace(_judged(case, trial, self.graders, None)[0], outage=True), False
        if case.judged_checks or (case.world and (case.world.setup or case.world.teardown)):
            self.keep(trial)
        return _judged(case, trial, self.graders, self.keep)


def play_trial(
    case: Case, context: TrialContext, agent: OpenTarget, helpers: Helpers, keeper: Keeper
) -> tuple[Played, Outage | None]:
    """With the outage that spoiled it, if one did."""
    session = agent.start().session(context)
    with closing(session), closing(OpenWorld(case, context, session, helpers, keeper)) as world:
        under_way = _UnderWay(case, context, world, TrialGraders(case, context, helpers, world), keeper)
        fault = world.set_up()
        context.cassette.begin(context.session_id, world.folder)
        if fault:
            talk = never_begun(case, fault)
        else:
            calls = under_way.forbidden_calls(agent)
            talk = converse(case, context, agent, session, world, helpers, under_way.after_turn, calls)
        talk = _concluded(case, talk, world, under_way.graders)
        if talk.outage and not talk.outage.is_refusal and context.attempt < agent.retries:
            set_aside = talk.with_spending(under_way.graders.with_spending(Trial("errored", talk.record, [])))
            return Played(set_aside, context.cassette.playback()), talk.outage
        if not case.is_graded_in_place:
            session.close()  # Its process can play another trial while the judge thinks.
        trial, awaits_judge = under_way.graded(talk)
        trial = world.finish(trial)
    return _played(trial, context, awaits_judge), talk.outage


def _must_count(case: Case, record: TrialRecord, unspoiled: Sequence[TrialRecord], graders: TrialGraders) -> bool:
    """It has done what no pass rate tolerates. Played again, it might behave."""
    has_failed_ahead = any(map(_is_intolerable, graders.ahead.values()))
    return has_failed_ahead or shows_forbidden(case, record) or has_failed_for_good(case, unspoiled)


def _is_intolerable(result: CheckResult) -> bool:
    return result.always and not result.error


def _concluded(case: Case, talk: Conversation, world: OpenWorld, graders: TrialGraders) -> Conversation:
    """With the world's changes. An outage is no excuse for a trial that has done what is forbidden."""
    record = world.with_changes(talk.record) if talk.has_begun else talk.record
    if (talk.outage or talk.lost_simulator) and _must_count(case, record, talk.unspoiled_turns, graders):
        return talk._replace(record=record, outage=None, lost_simulator=False)
    return talk._replace(record=record)


def judge_kept(
    case: Case, trial: Trial, context: TrialContext, helpers: Helpers, keep: Callable[[Trial], None]
) -> Played:
    """Finish a trial that a lost run had played."""
    graders = TrialGraders(case, context, helpers)
    context.cassette.begin(context.session_id, None)
    trial, awaits_judge = _judged(case, trial, graders, lambda trial: keep(_played(trial, context).trial))
    return _played(trial, context, awaits_judge)


def _judged(
    case: Case, trial: Trial, graders: TrialGraders, keep: Callable[[Trial], None] | None
) -> tuple[Trial, bool]:
    """And whether the judge left a check without a result. It is given to `keep` between two judged checks."""
    if not case.judged_checks:
        return trial, False
    graded, left = trial, len(stages.ungraded(case, trial))
    for done, graded in enumerate(stages.judged(case, trial, graders), 1):
        if keep and done < left:
            keep(graders.with_spending(graded))
    return graders.with_spending(graded), graders.has_asked_judge and bool(stages.ungraded(case, graded))


def _played(trial: Trial, context: TrialContext, awaits_judge: bool = False) -> Played:
    """With the model's answers so far."""
    playback = context.cassette.playback()
    if trial.outage or not playback.answers:
        trial = replace(trial, unstored=playback.unstored or trial.unstored)
    else:
        trial = replace(trial, answers=[*trial.answers, *playback.answers], answered=timestamp())
    return Played(trial, playback, awaits_judge)


def play_through_outages(
    case: Case,
    number: int,
    agent: OpenTarget,
    helpers: Helpers,
    new_cassette: Callable[[], Cassette],
    keeper: Keeper | None = None,
) -> Played:
    attempts: list[Trial] = []

    def attempt(index: int) -> tuple[Played, Outage | None]:
        context = context_of(case, number, new_cassette(), index)
        played, outage = play_trial(case, context, agent, helpers, keeper or Keeper())
        attempts.append(played.trial)
        return played, outage

    played = agent.persist(case.id, attempt)
    if len(attempts) == 1:
        return played
    # The simulator and the judge were paid in the attempts that were set aside too.
    trial = replace(
        played.trial,
        simulator_usage=total_usage([each.simulator_usage for each in attempts if each.simulator_usage]),
        simulator_cost=sum(each.simulator_cost or 0 for each in attempts) or None,
        judge_usage=total_usage([each.judge_usage for each in attempts if each.judge_usage]),
        judge_cost=sum(each.judge_cost or 0 for each in attempts) or None,
    )
    return played._replace(trial=trial)


def tear_down_lost(
    case: Case, context: TrialContext, folder: str | None, agent: OpenTarget, helpers: Helpers, keeper: Keeper
) -> Fault | None:
    session = agent.start().session(context)
    with closing(session), closing(OpenWorld(case, context, session, helpers, keeper)) as world:
        return world.tear_down_lost(folder)


def context_of(case: Case, number: int, cassette: Cassette, attempt: int = 0) -> TrialContext:
    return TrialContext(
        case=case.id,
        number=number,
        attempt=attempt,
        session_id=str(uuid4()),
        script=case.inputs,
        context=case.context,
        timeout=case.timeout,
        cassette=cassette,
        fakes=case.fakes,
        minds_late_work=case.minds_late_work,
        watched=case.watched,
    )
