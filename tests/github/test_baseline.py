"""Which baseline a run is compared with, and what it means when there is none."""

import json
import shutil
import subprocess

import pytest
from support.github import BASE, DAY, DENIED, FORK
from support.project import OK, case, manifest, program

OLD, NEW, OTHER = "5" * 40, "6" * 40, "7" * 40
# Case b fails its first trial only: a new case may do that, unless nothing is excused.
SHAKY = manifest(
    case("a", "ok ok ok ok ok ok ok ok", OK),
    case("b", "no ok ok ok ok ok ok ok", OK),
    target={"python": "agent:scripted"},
    pass_rate="baseline",
    concurrency=1,
)


def copy(github, artifact, sha, **run):
    return shutil.copytree(artifact, github.add_run(sha, **run) / artifact.name)


def stored(outcome):
    return json.loads((outcome.artifact / "report.json").read_text())


def test_base_commit_is_preferred_and_its_download_gets_no_token(shop, github):
    github.add_commits(BASE, NEW)
    shop.run(BASE)
    shop.run(NEW, "no")
    github.blobs.requests.clear()
    assert (shop.pull_request().code, github.outputs["passed"]) == (1, "false")
    assert "Newly broken" in github.ours[0] and "`main at 2222222, recorded 1 minute ago`" in github.ours[0]
    assert [request.headers["Authorization"] for request in github.blobs.requests] == [None]


def test_base_is_the_merge_commits_parent(shop, project, github):
    shop.run(OLD)
    shop.run(BASE)
    git = [program("git"), "-C", project.root]
    subprocess.run([*git, "init", "-q"], check=True)
    commit = f"tree {'4' * 40}\nparent {OLD}\nparent {github.head}\n"
    commit += "author a <a> 0 +0000\ncommitter a <a> 0 +0000\n\nMerge"
    merge = subprocess.check_output([*git, "hash-object", "-w", "-t", "commit", "--stdin"], input=commit, text=True)
    assert "`main at 5555555," in shop.pull_request(env={"GITHUB_SHA": merge.strip()}).summary


@pytest.mark.parametrize("between", [1, 150])
def test_nearest_ancestor_with_its_age(shop, github, between):
    github.add_commits(OTHER, OLD, *(f"{n:040}" for n in range(between)), BASE, NEW)
    artifact = shop.run(NEW, "no").artifact
    copy(github, artifact, OLD, age=20 * DAY)
    copy(github, artifact, OTHER, age=21 * DAY)
    assert f"`main at 5555555, {between + 1} commits earlier, recorded 20 days ago`" in shop.pull_request().summary


def test_an_old_commit_that_was_run_again_is_not_the_nearest(shop, github):
    github.add_commits(OTHER, OLD, BASE)
    copy(github, shop.run(OTHER).artifact, OLD, age=DAY)
    assert "`main at 5555555," in shop.pull_request().summary


def test_newest_is_by_time_and_not_by_id(shop, github):
    copy(github, shop.run(BASE).artifact, BASE, age=3 * DAY)
    assert "recorded 1 minute ago" in shop.pull_request().summary


def test_baseline_on_a_later_page(shop, github):
    artifact = shop.run(BASE).artifact
    for _ in range(120):
        (github.add_run(OTHER, head_branch="topic") / artifact.name).mkdir(parents=True)
    assert "`main at 2222222," in shop.pull_request().summary


def test_planted_and_unusable_runs_are_passed_over(shop, github):
    github.add_commits(OLD, BASE)
    shop.run(OLD)
    excuse = shop.run(BASE, "no", ref="refs/heads/topic").artifact
    copy(github, excuse, BASE, head_repository=FORK)
    copy(github, excuse, BASE, event="pull_request")
    copy(github, excuse, BASE, event="workflow_run")
    (copy(github, excuse, BASE) / "expired").touch()
    (copy(github, excuse, BASE) / "report.json").write_text("{")
    shop.run(BASE, "no", ref="refs/tags/main")
    shop.run(BASE, "no", baseline="none")
    shop.run(BASE, content="cases: [")
    shop.run(BASE, "no", args="--filter a")
    shop.run(BASE, "no", args="--shard 1/2")
    outcome = shop.pull_request()
    assert outcome.code == 1 and "main at 5555555, 1 commit earlier" in outcome.summary
    assert "A nearer baseline was passed over" in outcome.summary


def test_separate_workflow_files_share_a_key(shop):
    shop.run(BASE, key="support")
    other = {
        "GITHUB_WORKFLOW": "Pulls",
        "GITHUB_WORKFLOW_REF": "acme/shop/.github/workflows/pulls.yml@refs/pull/7/merge",
    }
    assert "1 newly broken" in shop.pull_request(env=other, key="support").summary


def test_real_base_comes_first_and_then_the_default_branch(shop, github):
    github.add_commits(OLD, BASE)
    github.base_branch = "develop"
    shop.run(OLD)
    assert "`main at 5555555, 1 commit earlier" in shop.pull_request().summary
    shop.run(BASE, "no", ref="refs/heads/develop")
    outcome = shop.pull_request()
    assert outcome.code == 0 and "`develop at 2222222," in outcome.summary


def test_regression_pushed_to_the_default_branch_is_red_once_and_on_every_attempt(shop, github):
    github.add_commits(OLD, BASE, NEW)
    assert shop.run(OLD, payload={"before": "0" * 40}).code == 0
    red = shop.run(BASE, "no", payload={"before": OLD})
    assert red.code == 1 and "1 newly broken" in red.summary and stored(red)["as_baseline"]
    assert shop.run(BASE, "no", payload={"before": OLD}, again=red.artifact.parent).code == 1
    assert shop.pull_request().code == 0
    assert shop.run(NEW, "no", payload={"before": BASE}).code == 0


def test_red_scheduled_run_is_not_its_own_excuse(shop):
    shop.run(BASE)
    red = shop.run(BASE, "no", event="schedule")
    assert (red.code, shop.run(BASE, "no", event="schedule", again=red.artifact.parent).code) == (1, 1)


def test_feature_branch_is_never_its_own_baseline(shop, github):
    github.add_commits(BASE, NEW, github.head)
    shop.run(BASE)
    for before, sha, event in (BASE, NEW, "push"), (NEW, github.head, "push"), (NEW, github.head, "workflow_dispatch"):
        assert shop.run(sha, "no", event=event, ref="refs/heads/topic", payload={"before": before}).code == 1
    assert shop.pull_request().code == 1


@pytest.mark.parametrize("event", ["schedule", "workflow_dispatch"])
def test_run_without_a_push_adds_trials(shop, event):
    shop.run(BASE)
    outcome = shop.run(BASE, event=event)
    assert outcome.code == 0 and [len(case["trials"]) for case in stored(outcome)["cases"]] == [8, 8, 8]


def test_filtered_run_by_hand_does_not_displace_the_baseline(shop):
    shop.run(BASE)
    assert "not kept as a baseline" in shop.run(BASE, event="workflow_dispatch", args="--filter b").summary
    assert "1 newly broken" in shop.pull_request().summary


def test_merge_queue(shop, github):
    github.add_commits(OLD, BASE, NEW)
    shop.run(OLD, ref="refs/heads/develop")
    queue = {"ref": "refs/heads/gh-readonly-queue/develop/pr-7-2222222"}
    group = {"merge_group": {"base_sha": BASE, "base_ref": "refs/heads/develop"}}
    outcome = shop.run(NEW, "no", event="merge_group", payload=group, **queue)
    assert outcome.code == 1 and "`develop at 5555555," in outcome.summary and github.ours == []
    assert not stored(outcome)["as_baseline"] and not stored(shop.run(NEW, **queue))["as_baseline"]
    assert shop.run(NEW, "no", event="merge_group", payload=group, args="--as-baseline", **queue).code == 2


def test_none_yet_makes_every_case_new(shop):
    outcome = shop.pull_request(content=SHAKY)
    assert outcome.code == 0 and "main has no baseline of this job yet" in outcome.summary
    assert shop.pull_request().code == 1


@pytest.mark.parametrize(
    ("answer", "remedy"),
    [
        (DENIED, "Add actions: read"),
        ((404, b""), "Add actions: read"),
        ((403, b"", {"Retry-After": "3600"}), "Run the job again"),
        ({}, "not as GitHub gives it"),
    ],
)
def test_refusal_excuses_nothing(shop, github, answer, remedy):
    github.surprises.append(("GET /actions/artifacts", answer))
    outcome = shop.pull_request(content=SHAKY)
    assert outcome.code == 1 and remedy in outcome.summary


def test_no_token_excuses_nothing(shop):
    assert shop.pull_request(content=SHAKY, env={"GITHUB_TOKEN": ""}).code == 1


@pytest.mark.parametrize(("file", "cause"), [("expired", "has expired"), ("report.json", "may be corrupt")])
def test_lost_baseline_excuses_nothing_until_it_is_renewed(shop, project, file, cause):
    (shop.run(BASE).artifact / file).write_text("{")
    outcome = shop.pull_request(content=SHAKY)
    assert outcome.code == 1 and cause in outcome.summary
    for counter in project.root.glob("count *"):
        counter.unlink()
    renewal = shop.run(BASE, event="workflow_dispatch", content=SHAKY)
    assert renewal.code == 0 and cause in renewal.summary
    assert "`main at 2222222," in shop.pull_request(content=SHAKY).summary


def test_later_baseline_excuses_nothing(shop, github):
    github.add_commits(BASE, NEW)
    shop.run(NEW, "no")
    outcome = shop.pull_request()
    assert outcome.code == 1 and "update this branch" in outcome.summary


def test_push_that_cannot_read_the_last_baseline_is_strict_and_still_records(shop, github):
    github.denied = "GET /actions"
    outcome = shop.run(BASE, content=SHAKY)
    assert outcome.code == 1 and [len(case["trials"]) for case in stored(outcome)["cases"]] == [4, 4]
    github.denied = None
    assert "`main at 2222222," in shop.pull_request(content=SHAKY).summary


def test_shards_need_few_calls_once_they_are_joined(shop, project, github):
    def calls():
        github.server.requests.clear()
        outcome = shop.pull_request(args="--shard 1/3", comment="false")
        assert "1 newly broken" in outcome.summary
        return len(github.server.requests)

    run = github.add_run(BASE)
    for index in 1, 2, 3:
        shop.run(BASE, args=f"--shard {index}/3", again=run)
    # One of them is for the merge commit's parents, which a checkout has.
    assert calls() == 5 + 3
    assert "1 newly broken" in shop.pull_request(args="--shard 1/2").summary
    # The second attempt downloads what the first one joined.
    for _ in range(2):
        assert "Passed: 3 cases" in shop.run(BASE, again=run, reports=str(run)).summary
    assert calls() == 4
    assert "1 newly broken" in shop.pull_request().summary


def test_a_decline_is_red_once_and_only_in_a_run_that_is_kept(shop, project, github):
    def run(sha, failing, **options):
        """So many of the cases fail their fourth trial."""
        replies = {f"c{n}": ["ok"] * 3 + ["no" if n < failing else "ok"] + ["ok"] * 9 for n in range(20)}
        project.write_lines("runs.jsonl", ({"id": id, "reply": word} for id in replies for word in replies[id]))
        cases = (case(id, id, OK) for id in replies)
        return shop.run(
            sha, content=manifest(*cases, target={"recorded": "runs.jsonl"}, pass_rate="baseline"), **options
        )

    commits = [str(digit) * 40 for digit in range(3, 8)]
    github.add_commits(*commits)
    assert [run(sha, failing).code for sha, failing in zip(commits, (0, 4, 8), strict=False)] == [0, 0, 0]
    by_hand = run(commits[3], 12, event="workflow_dispatch", args="--filter c? --filter c1[0-8]")
    assert by_hand.code == 0 and "not kept as a baseline" in by_hand.summary
    red = run(commits[3], 12)
    assert red.code == 1 and "3 baselines ago" in red.summary
    assert run(commits[4], 12).code == 0
