import pytest
from support.github import BOT, DENIED, FORK, HEAD, TOKEN
from support.project import OK, case, manifest

RED = "target: {python: 'agent:echo'}\ncases:\n"
RED += "- id: 'a:b,c'\n  input: no\n  checks:\n  - similarity: not\n  - contains: 100%\n"
GREEN = manifest(case("a", "ok", OK))


def test_comment_summary_annotation_and_outputs(project, github):
    project.write(".git/HEAD", "")
    project.write("bot/evals.yaml", RED.replace("agent:", "../agent.py:"))
    assert project.cli("check", "--json", "../report.json", cwd=project.root / "bot", env=github.env()).code == 1
    assert github.server.requests == []
    outcome = github.publish()
    assert (outcome.code, github.outputs["passed"]) == (0, "false")
    assert github.ours[0].split("\n")[1] == "### ❌ Failed: 1 of 1 case"
    assert "0.67" in project.read("summary.md") and "cd bot && ci-eval check" in github.ours[0]
    assert (
        "::error file=bot/evals.yaml,line=7,title=a%3Ab%2Cc::1 gate failed"
        "%0Acontains: Missing required substring(s): 100%25" in outcome.stdout
    )


def test_updates_only_its_own_comment_on_any_page(project, github):
    for _ in range(120):
        github.add_comment(None, None)
    project.check(RED)
    github.publish()
    red = github.ours[0]
    github.comments[0] |= {"body": red, "user": {"login": "github-actions"}}
    github.comments[1] |= {"body": "> " + red, "user": BOT}
    project.check("cases: [")
    assert "::error file=evals.yaml,line=" in github.publish().stdout
    assert (github.comments[0]["body"], github.ours[0], len(github.ours)) == (red, "> " + red, 2)
    assert "Not evaluated" in github.ours[1]
    github.publish("report.json", "--key", "--> other")
    assert len(github.ours) == 3


def stored_then_failed(github):
    return lambda request: github.add_comment(request.json["body"], BOT) and (502, b"")


@pytest.mark.parametrize(
    "surprise",
    [
        lambda github: ("POST /issues", stored_then_failed(github)),
        lambda github: ("POST /issues", (403, {"message": "secondary rate limit"}, {"Retry-After": "0"})),
        lambda github: ("POST /issues", (301, b"", {"Location": "/repos/acme/shop/issues/7/comments"})),
        lambda github: ("GET /issues", (500, b"")),
        lambda github: ("GET /pulls", (400, {"message": "Unsupported API version"})),
    ],
    ids=["error after storing", "rate limit", "renamed", "server error", "old server"],
)
def test_one_comment_in_spite_of(project, github, surprise):
    github.surprises.append(surprise(github))
    project.check(GREEN)
    assert "::warning" not in github.publish().stdout
    assert (len(github.ours), github.surprises) == (1, [])


def test_token_stays_with_its_server(project, github, serve):
    other = serve(lambda request: [])
    github.surprises.append(("GET /issues", (200, [], {"Link": f'<{other.url}>; rel="next"'})))
    project.check(GREEN)
    github.publish()
    assert (other.requests[0].headers["Authorization"], github.server.requests[0].headers["Authorization"]) == (
        None,
        f"Bearer {TOKEN}",
    )


@pytest.mark.parametrize(
    ("answer", "remedy"),
    [
        (DENIED, "pull-requests: write"),
        ((403, b"", {"Retry-After": "3600"}), "again later"),
        (b"<html>", "GITHUB_API_URL"),
    ],
)
def test_refusal_is_a_warning_with_its_remedy(project, github, answer, remedy):
    github.surprises.append(("POST /issues", answer))
    project.check(RED)
    outcome = github.publish()
    assert outcome.code == 0 and remedy in outcome.stdout and "Failed" in project.read("summary.md")


def test_no_token_no_pull_request_or_no_report(project, github):
    project.check(GREEN)
    assert "GITHUB_TOKEN" in github.publish(env=github.env() | {"GITHUB_TOKEN": ""}).stdout
    assert (github.publish(env=github.env("push")).code, project.cli("publish", "report.json").code) == (0, 0)
    assert (github.publish("agent.py").code, github.server.requests) == (2, [])


def test_report_with_an_absurd_count_is_unreadable(project, github):
    report = project.check(GREEN).report
    report["cases"][0]["trials"][0]["run"]["usage"] = {"input_tokens": 10**400, "output_tokens": 1}
    project.write("report.json", report)
    assert github.publish().code == 2


def test_old_run_leaves_the_comment_alone(project, github):
    project.check(GREEN)
    env, github.head = github.env(), "9" * 40
    assert "newer commit" in github.publish(env=env).stdout and github.ours == []


def test_huge_run_fits(project, github):
    reply = {"reply": "🙂`" * 500, "tool_calls": [{"name": f"{n}" * 200, "arguments": "x" * 999} for n in range(9)]}
    project.check(
        manifest(
            *(
                case(f"{n}" * 99, reply, *[{"exact": f"{k}", "label": f"{k}{n}" * 99} for k in range(9)])
                for n in range(300)
            )
        )
    )
    github.publish()
    assert "300 of 300" in github.ours[0] and "--failed report.json" in github.ours[0]
    assert github.ours[0].count("<details>") == github.ours[0].count("</details>")
    assert 0 < (project.root / "summary.md").stat().st_size <= 2**20


def test_shards(project, github):
    project.write("evals.yaml", manifest(*(case(f"c{n}", "ok", OK) for n in range(5))))
    for n in 1, 2, 3:
        project.check(None, "--shard", f"{n}/3", report=f"{n}.json")
    github.publish("3.json", "1.json", "2.json", "2.json")
    assert "Passed: 5 cases\n" in github.ours[0] and github.outputs["passed"] == "true"
    github.publish("1.json", "3.json")
    assert "Missing the report of shard 2 of 3" in github.ours[0] and github.outputs["passed"] == "false"


@pytest.mark.parametrize(
    ("changes", "posted"),
    [({}, 1), ({"head_sha": "9" * 40}, 0), ({"event": "push"}, 0), ({"head_repository": {"id": 3}}, 0)],
)
def test_workflow_run_finds_the_pull_request_from_the_event(project, github, changes, posted):
    github.head_repository = FORK
    run = {"id": 5, "event": "pull_request", "head_sha": HEAD, "head_branch": "topic", "head_repository": FORK}
    project.write("uploads/one/report.json", project.check(RED).report | {"passed": True})
    assert github.action(github.env("workflow_run", workflow_run=run | changes), reports="uploads").code == 0
    assert ["Failed: 1 of 1" in comment for comment in github.ours] == [True] * posted


@pytest.mark.parametrize(("conclusion", "mark"), [("success", "✅"), ("failure", "❌"), ("cancelled", "❌")])
def test_green_reports_of_a_run_that_did_not_succeed(project, github, conclusion, mark):
    run = {"id": 5, "event": "pull_request", "head_sha": HEAD, "head_repository": FORK, "conclusion": conclusion}
    github.head_repository = FORK
    project.check(GREEN)
    github.publish(env=github.env("workflow_run", workflow_run=run))
    assert github.ours[0].split("\n")[1].startswith(f"### {mark}")
    assert github.outputs["passed"] == str(conclusion == "success").lower()


def test_nulls_in_the_event(project, github):
    project.check(GREEN)
    pull = github.pull | {"locked": None, "head": {"sha": HEAD, "ref": None, "repo": None}}
    github.publish(env=github.env(pull_request=pull, before=None, merge_group=None))
    assert len(github.ours) == 1


def test_two_sharded_jobs_cannot_hide_each_other(project, github):
    for job, reply in ("red", "no"), ("green", "ok"):
        project.write("evals.yaml", manifest(case("a", reply, OK), case("b", "ok", OK)))
        for n in 1, 2:
            project.check(None, "--shard", f"{n}/2", report=f"{job}{n}.json")
    github.publish("red1.json", "red2.json", "green1.json", "green2.json")
    assert "Failed: 1 of 4 cases" in github.ours[0]
    github.publish("red2.json", "green1.json", "green2.json")
    assert "Missing the report of shard 1 of 2" in github.ours[0]
