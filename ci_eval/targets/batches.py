"""Sending a worker the turns of many quick trials at once, so that it plays while we grade.

`worker.batches` is the other end.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ci_eval.errors import NoResponse
from ci_eval.system.lines import Lines
from ci_eval.targets.base import Brief, Dialogue, not_called
from ci_eval.targets.pool import Pool
from ci_eval.targets.python import InWorker, Python
from ci_eval.targets.seat import Seat
from ci_eval.targets.workers import Worker, decode
from ci_eval.worker.batches import BATCH_SECONDS


def play(
    target: Python, pool: Pool, briefs: Sequence[Brief], keep: Callable[[int], None]
) -> Iterator[Sequence[Dialogue]]:
    """As `Connection.batch`."""
    seat = Seat(lambda: pool)
    dialogues = [_SentAhead(target, brief, pool, seat) for brief in briefs]
    try:
        worker = seat.worker
    except NoResponse:
        return
    done, is_in_step = 0, False
    try:
        request = {"op": "batch", "turns": [each.turn for each in dialogues], "tool_log": worker.calls.name}
        if isinstance(worker.ask(request, briefs[0].timeout, "The agent", dialogues[0].inbox.deliver), NoResponse):
            return
        while ready := _count_ready(worker.answers):
            is_stray = worker.has_strayed
            for dialogue in dialogues[done : done + ready]:
                dialogue.receive(worker, is_stray)
            yield dialogues[done : done + ready]
            done += ready
        keep(done + 1)
        is_in_step = dialogues[done].wait_for_last(worker)
    finally:
        # An answer that nobody has read must not be taken for that of another trial.
        worker.is_reusable &= is_in_step
        seat.close()
    yield [dialogues[done]]


def _count_ready(answers: Lines) -> int:
    """The answers at hand from which the worker went on. With none, the next turn is the batch's last."""
    until, kinds = time.monotonic() + BATCH_SECONDS, [line[:4] for line in answers.arrived]
    while not answers.has_ended and kinds.count(b"seen") == len(kinds):
        # Before reading: an answer that is still missing then is written after the worker's time is up.
        is_late = time.monotonic() > until
        kinds = [line[:4] for line in answers.gather(until)]
        if is_late:
            break
    return kinds.count(b"next")


def _parts(answer: str) -> tuple[Any, float, int]:
    """The response, the turn's time, and the size of the worker's log after it."""
    seconds, printed, kind, text = answer.split(" ", 3)
    return decode(kind, text, "The agent"), float(seconds), int(printed)


class _SentAhead(InWorker):
    def __init__(self, target: Python, brief: Brief, pool: Pool, seat: Seat) -> None:
        super().__init__(target, brief, pool, seat)
        self.sent.append(brief.script[0])
        self.turn = self.request()

    def receive(self, worker: Worker, is_stray: bool) -> None:
        """An answer that is at hand, and from which the worker went on."""
        answer = worker.next_answer("The agent", self.inbox.deliver)
        assert not isinstance(answer, NoResponse)
        response, seconds, printed = _parts(answer[1])
        self._end(response, seconds, worker.log_until(printed), is_stray)

    def wait_for_last(self, worker: Worker) -> bool:
        """Gives whether the worker has finished with the batch."""
        started, seconds = time.perf_counter(), 0.0
        worker.allow(self.brief.timeout)
        line = worker.next_answer("The agent", self.inbox.deliver)
        if isinstance(line, NoResponse):
            answer = line
        elif line[0] == "unplayed":
            answer = worker.ask(self.turn, self.brief.timeout, "The agent", self.inbox.deliver)
        else:
            answer, seconds, _ = _parts(line[1])
        waited = round(time.perf_counter() - started, 6)
        self._end(answer, max(seconds, waited), self.take_leavings(), worker.has_strayed)
        return isinstance(line, NoResponse) or line[0] != "next"

    def _end(self, answer: Any, seconds: float, log: str, is_stray: bool) -> None:
        limit = self.brief.timeout
        # We may have been too busy to stop it.
        if seconds > limit and self.inbox.own_seconds(seconds) > limit and not isinstance(answer, NoResponse):
            answer = NoResponse(f"The agent timed out after {limit:g} s.")
        try:
            draft = self.drafted(answer, log, is_stray=is_stray)
        except Exception as error:
            draft = not_called(error)
        draft.seconds = seconds
        self.end_turn(draft)
