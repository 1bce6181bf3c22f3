"""The scheduler, with trials that are plain functions."""

import random
import threading
import time

import pytest

from ci_eval.errors import CapReached, RunError
from ci_eval.run.play import _play_wanted
from ci_eval.run.scheduler import Scheduler
from ci_eval.run.settings import Settings


class Case:
    def __init__(self):
        self.each, self.trials = self, []


class Suites:
    """One suite, whose trials are `play`."""

    def __init__(self, play, concurrency):
        self.trial, self.concurrency = play, concurrency

    def schedule(self, jobs, work, on_finish):
        finish = lambda job, result: on_finish(*job, result)  # noqa: E731
        Scheduler(self.concurrency, lambda job: work(self, *job), finish, lambda unfinished: None).run(jobs)


def trial(number):
    return [number]


def run(cases, play, each=1, concurrency=4):
    run_wanted(cases, lambda case: each - len(case.trials), Suites(play, concurrency))


def run_wanted(cases, wanted, suites):
    _play_wanted(cases, wanted, suites, lambda suite, case, job: suite.trial(case, job[0]), Settings())


def new_cases(count):
    return [Case() for _ in range(count)]


def numbers(case):
    return [number for [number] in case.trials]


def test_trials_join_their_case_in_the_order_in_which_they_were_asked_for():
    chance, cases = random.Random(1), new_cases(10)
    run(cases, lambda case, number: time.sleep(chance.random() / 50) or trial(number), each=5, concurrency=16)
    assert [numbers(case) for case in cases] == [[0, 1, 2, 3, 4]] * 10


def test_a_case_is_asked_again_until_it_wants_no_more():
    [case] = cases = new_cases(1)
    run_wanted(cases, lambda case: len(case.trials) < 7, Suites(lambda case, number: trial(number), 4))
    assert numbers(case) == list(range(7))


def test_each_case_has_its_first_trial_before_any_has_a_second():
    order = []
    run(new_cases(3), lambda case, number: order.append(number) or trial(number), each=2, concurrency=1)
    assert order == [0, 0, 0, 1, 1, 1]


def test_concurrency_is_reached_and_not_passed():
    together, running, most = threading.Barrier(8, timeout=30), set(), []

    def play(case, number):
        running.add(case)
        together.wait()
        most.append(len(running))
        together.wait()
        running.remove(case)
        return trial(number)

    run(new_cases(24), play, concurrency=8)
    assert set(most) == {8}


def test_it_widens_again_when_quick_trials_turn_slow():
    cases, together = new_cases(20_004), threading.Barrier(4, timeout=30)
    slow = set(cases[-4:])
    run(cases, lambda case, number: trial(together.wait() if case in slow else number))
    assert sorted(numbers(case) for case in slow) == [[0], [1], [2], [3]]


def test_a_trial_that_hangs_holds_up_no_other():
    cases, done = new_cases(50), threading.Semaphore(0)

    def play(case, number):
        if case is cases[0]:
            return trial(all(done.acquire(timeout=30) for _ in cases[1:]))
        done.release()
        return trial(number)

    run(cases, play, concurrency=2)
    assert numbers(cases[0]) == [True]


def test_an_error_stops_the_run_and_keeps_what_had_finished():
    [case] = cases = new_cases(1)

    def play(case, number):
        if number == 2:
            raise RunError("no key")
        return trial(number)

    with pytest.raises(RunError, match="no key"):
        run(cases, play, each=5, concurrency=1)
    assert numbers(case) == [0, 1]


def test_trials_under_way_finish_at_a_cap():
    cases, capped = new_cases(5), threading.Event()

    def play(case, number):
        if case is not cases[0]:
            capped.set()
            raise CapReached("the cap")
        capped.wait(30)
        time.sleep(0.1)
        return trial(number)

    with pytest.raises(CapReached):
        run(cases, play, concurrency=2)
    assert [len(case.trials) for case in cases] == [1, 0, 0, 0, 0]
