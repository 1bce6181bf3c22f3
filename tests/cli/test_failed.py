"""--failed"""

import pytest
from support.project import OK, case, manifest

CASES = [
    case("good", "ok", OK),
    case("soft", "no", OK | {"severity": "soft"}),
    case("bad[1]", "no", OK, tags=["smoke"]),
    case("silent", "", OK),
]
AGAIN = "--failed", "report.json"


@pytest.fixture(autouse=True)
def first_run(project):
    assert project.check(manifest(*CASES)).code == 1


@pytest.mark.parametrize(
    ("flags", "ids"),
    [
        ((), ["bad[1]", "silent"]),
        (("--filter", "s*"), ["silent"]),
        (("--tag", "smoke"), ["bad[1]"]),
        (("--shard", "2/2"), ["silent"]),
    ],
)
def test_selects_what_blocked(project, flags, ids):
    assert project.cli("check", *AGAIN, "--list", *flags).stdout.split() == ids
    assert list(project.check(None, *AGAIN, *flags, report="next.json").cases) == ids


def test_each_run_narrows_the_last(project):
    mended = case("silent", "ok", OK)
    assert project.check(manifest(*CASES[:3], mended), *AGAIN).verdicts == {"bad[1]": "failed", "silent": "passed"}
    assert project.check(manifest(case("bad[1]", "ok", OK), mended), *AGAIN).verdicts == {"bad[1]": "passed"}
    outcome = project.check(None, *AGAIN)
    assert outcome.code == 2 and "no case blocked" in outcome.output


def test_run_that_did_not_finish_is_not_called_clean(project):
    assert project.check("cases: 3").code == 2
    outcome = project.check(manifest(*CASES), *AGAIN)
    assert (outcome.code, len(outcome.cases)) == (1, 4)


def test_a_capped_run_passes_on_what_it_did_not_reach(project):
    assert project.check(None, *AGAIN, "--max-calls", "1").verdicts == {"bad[1]": "failed"}
    assert project.cli("check", *AGAIN, "--list").stdout.split() == ["bad[1]", "silent"]


def test_ids_that_are_gone_are_named(project):
    outcome = project.check(manifest(case("silent", "ok", OK)), *AGAIN, report="next.json")
    assert outcome.code == 0 and "no case has these ids any more: bad[1]" in outcome.stderr
    assert project.check(manifest(CASES[0]), *AGAIN, report="next.json").code == 2


def test_filter_that_leaves_none_is_refused(project):
    assert project.cli("check", *AGAIN, "--filter", "good").code == 2


def test_only_json_may_replace_the_report(project):
    outcome = project.cli("check", *AGAIN, "--html", "report.json", report="report.json")
    assert outcome.code == 2 and "would overwrite" in outcome.output and len(outcome.cases) == 4


def test_a_run_that_cannot_start_keeps_the_list(project):
    project.check(manifest(case("bad", "no", OK), case("good", "ok", OK)))
    assert project.check(None, "--failed", "report.json", "--filter", "slip").code == 2
    assert project.check(None, "--failed", "report.json").verdicts == {"bad": "failed"}


def test_the_hint_keeps_the_baseline(project):
    project.check(manifest(case("a", "ok", OK)), "--as-baseline", report="base.json")
    result = project.check(manifest(case("a", "no", OK)), "--baseline", "base.json")
    assert "again: ci-eval check --baseline base.json --filter a" in result.output
