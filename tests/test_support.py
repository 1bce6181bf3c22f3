"""The helpers on which the other tests' verdicts rest."""

import pytest
from support.project import OK, OUR_FAULTS, ROOT, case, manifest

DO = {"python": "agent:do"}


@pytest.mark.parametrize("words", OUR_FAULTS)
def test_our_faults_are_still_worded_so(words):
    assert any(words in path.read_text(encoding="utf-8") for path in (ROOT / "ci_eval").rglob("*.py"))


@pytest.mark.parametrize(
    ("code", "cause"), [("None.reply", "AttributeError"), ("globals()['stall']()", "timed out after 120 s")]
)
def test_a_slip_or_a_timeout_is_an_error_only_by_name(project, clock, code, cause):
    outcome = project.check(manifest(case("errored", code, OK), target=DO))
    outcome.assert_ids_are_verdicts({"errored": cause})
    with pytest.raises(AssertionError, match="does not name"):
        outcome.assert_ids_are_verdicts()
    with pytest.raises(AssertionError, match="lacks 'SIGSEGV'"):
        outcome.assert_ids_are_verdicts({"errored": "SIGSEGV"})


def test_a_run_inherits_nothing_from_the_one_before(project):
    suite = manifest(case("a", "reply = os.environ.get('MOOD', 'none')", OK), target=DO)
    outcomes = [project.check(suite, env=env) for env in ({"MOOD": "ok"}, {}, {}, {"MOOD": "ok"})]
    assert [outcome.run("a")["reply"] for outcome in outcomes] == ["ok", "none", "none", "ok"]
    assert [outcome.code for outcome in outcomes] == [0, 1, 1, 0]
