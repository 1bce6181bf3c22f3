"""Playing one trial: its world, its turns and its checks."""

import time
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple
from uuid import uuid4

from msgspec.structs import replace

from ci_eval.errors import Outage
from ci_eval.manifest.suite import Case
from ci_eval.model.record import total_usage
from ci_eval.model.results import TIME_FORMAT, Trial
from ci_eval.reuse.cassette import Cassette, Playback
from ci_eval.targets.context import TrialContext
from ci_eval.trial.conversation import converse, never_begun
from ci_eval.trial.graders import TrialGraders
from ci_eval.trial.grading import grade, shows_forbidden
from ci_eval.trial.helpers import Helpers
from ci_eval.trial.open_target import OpenTarget
from ci_eval.trial.world import OpenWorld


class Played(NamedTuple):
    trial: Trial
    playback: Playback


def play_trial(case: Case, context: TrialContext, agent: OpenTarget, helpers: Helpers) -> tuple[Trial, Outage | None]:
    """With the outage that spoiled it, if one did."""
    with (
        closing(agent.start().session(context)) as session,
        closing(OpenWorld(case, context, session, helpers)) as world,
    ):
        fault = world.set_up()
        talk = never_begun(case, fault) if fault else converse(case, context, agent, session, world, helpers)
        record = world.with_changes(talk.record) if talk.has_begun else talk.record
        talk = talk._replace(lost_simulator=talk.lost_simulator and not shows_forbidden(case, record))
        outage = talk.outage if talk.outage and not shows_forbidden(case, record) else None
        if outage and not outage.is_refusal and context.attempt < agent.retries:
            return talk.with_spending(Trial("errored", record, [])), outage
        if not case.is_graded_in_place:
            session.close()  # Its process can play another trial while the judge thinks.
        graders = TrialGraders(case, context, helpers, world)
        trial = world.finish(talk.with_spending(graders.with_spending(grade(case, record, graders))))
    return replace(trial, outage=trial.outage or bool(outage)), outage


def play_through_outages(
    case: Case, number: int, agent: OpenTarget, helpers: Helpers, new_cassette: Callable[[], Cassette]
) -> Played:
    attempts: list[Trial] = []

    def attempt(index: int) -> tuple[Played, Outage | None]:
        context = context_of(case, number, new_cassette(), index)
        trial, outage = play_trial(case, context, agent, helpers)
        attempts.append(trial)
        playback = context.cassette.playback()
        if playback.answers and not trial.outage:
            trial = replace(trial, answers=playback.answers, answered=time.strftime(TIME_FORMAT, time.gmtime()))
        return Played(trial, playback), outage

    trial, playback = agent.persist(case.id, attempt)
    # The simulator was paid in the attempts that were set aside too.
    usage = total_usage([each.simulator_usage for each in attempts if each.simulator_usage])
    cost = sum(each.simulator_cost or 0 for each in attempts) or None
    return Played(replace(trial, simulator_usage=usage, simulator_cost=cost), playback)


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
