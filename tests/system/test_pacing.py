import pytest

from ci_eval.errors import Outage, ProviderDown
from ci_eval.system.pacing import Pacer


def gives_up_after(pacer, overtaker):
    """Another attempt gets through while the first is under way, and nothing does after that."""
    waiting = [overtaker]

    def attempt():
        if waiting:
            pacer.run(waiting.pop(), lambda: ("fine", None))
        return "busy", Outage("busy", 0)

    return pacer.run("refund", attempt)


def test_a_case_that_is_turned_away_while_another_gets_through_is_its_own_failure():
    pacer = Pacer("The target", 1)
    assert gives_up_after(pacer, "greeting") == "busy"
    pacer.require_up()


def test_a_cases_own_earlier_trial_does_not_show_that_the_server_is_up():
    pacer = Pacer("The target", 1)
    assert gives_up_after(pacer, "refund") == "busy"
    with pytest.raises(ProviderDown):
        pacer.require_up()
