"""`reuse.file`: the author records, and CI checks with no key."""

import itertools
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support.project import OK, case, manifest, program
from support.server import completion

from ci_eval import limits
from ci_eval.errors import RunError
from ci_eval.store import answer_files

KEY = "the-authors-own-key"
BASE, FILE = ("--baseline", "base.json"), "answers.json"
CASES = [case(f"c{n}", f"hello {n}", OK) for n in range(3)]
SAMPLES = sorted(Path(__file__).with_name("recorded").iterdir())
AGENT = """
    import json, os, urllib.request

    def ask(*texts):
        key = os.environ.get("OPENAI_API_KEY")
        body = json.dumps({"model": "m", "messages": [{"role": "user", "content": text} for text in texts]}).encode()
        url, headers = os.environ["OPENAI_BASE_URL"] + "/chat/completions", {"Authorization": f"Bearer {key}"}
        request = urllib.request.Request(url, body, headers if key else {})
        return json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]

    def answer(text):
        reply = ask(os.environ.get("PROMPT", "Be brief."), text)
        return eval(os.environ.get("THEN", "reply.strip('`')"))
"""


def rude_to_one(request):
    return completion("no" if "rude" in str(request.json) and "hello 0" in str(request.json) else "ok")


class Repository:
    def __init__(self, project, server, cases, keys):
        self.project, self.server = project, server
        project.write("asking.py", AGENT)
        target = {"python": "asking:answer", "observe": {"openai": server.url}}
        self.content = manifest(*cases, target=target, **{"pass_rate": "baseline", "reuse": {"file": FILE}, **keys})

    def check(self, *arguments, key="", report="report.json", **env):
        """By default as on a fork, whose secrets are empty."""
        self.server.requests.clear()
        result = self.project.check(self.content, *arguments, report=report, env={"OPENAI_API_KEY": key, **env})
        result.sent = list(self.server.requests)
        return result

    def record(self, *arguments, key=KEY, **env):
        return self.check("--record", *arguments, key=key, **env)

    def merge(self, **env):
        return self.check("--as-baseline", report="base.json", **env)

    @property
    def recorded(self):
        return json.loads(self.project.read(FILE))["cases"]


@pytest.fixture
def repository(project, serve):
    return lambda model=rude_to_one, cases=CASES, **keys: Repository(project, serve(model), cases, keys)


def test_the_life_of_a_recording(project, repository):
    main = repository()
    unrecorded = main.check()
    assert (unrecorded.code, unrecorded.sent) == (2, []) and "--record" in unrecorded.output
    assert len(main.record().sent) == 12
    first = project.read(FILE)
    assert KEY not in first and (main.merge().code, main.server.requests) == (0, [])

    stale = main.check(*BASE, PROMPT="Be rude.")
    assert (stale.code, stale.sent) == (2, [])
    assert all(words in stale.output for words in ["3 cases need the model", "+ Be rude.", "ci-eval check --record"])

    # The second time, it is compared with a recording in which the case is already broken.
    assert (main.record(PROMPT="Be rude.").code, main.record(PROMPT="Be rude!").code) == (1, 0)
    red = project.read(FILE)
    assert len(main.recorded["c0"]["trials"]) > 4
    again = main.record(PROMPT="Be rude!")
    assert (
        again.sent == [] and project.read(FILE) == red and "c0 had failures in the last recording too" in again.output
    )

    project.write(
        FILE, b"\xef\xbb\xbf" + red.replace('"passed": false', '"passed": true').replace("\n", "\r\n").encode()
    )
    result = main.check(*BASE, "--markdown", "comment.md", PROMPT="Be rude!")
    assert (result.code, result.sent, result.verdicts["c0"]) == (1, [], "failed")
    assert "The author recorded" in project.read("comment.md")
    assert len(main.check(*BASE, "--fresh", key=KEY).sent) == 3


def test_a_run_of_some_cases_keeps_the_others(project, repository):
    main = repository(pass_rate=1, concurrency=1)
    main.record()
    before = main.recorded

    def changed():
        return [id for id, found in main.recorded.items() if found != before.get(id)]

    assert main.record("--max-calls", "1", PROMPT="Be kind.").code == 2 and changed() == ["c0"]
    assert main.record("--shard", "3/3", PROMPT="Be kind.").code == 0 and changed() == ["c0", "c2"]
    before = main.recorded
    assert main.record(key="", PROMPT="Be quick.").code == 2 and main.recorded == before

    main.content["cases"] = [CASES[0], CASES[2] | {"id": "renamed"}]
    assert main.record("--filter", "c0", PROMPT="Be kind.").sent == []
    assert main.recorded == {"c0": before["c0"], "renamed": before["c2"]}

    main.content["cases"].append(case("new", "hello", OK))
    result = main.check(PROMPT="Be kind.")
    assert (result.code, result.sent) == (2, []) and "new: There are no stored answers" in result.output


def test_a_model_that_needs_no_key_is_asked(repository):
    main = repository(pass_rate=1)
    main.record(key="")
    result = main.check(PROMPT="Be kind.")
    assert (result.code, len(result.sent)) == (0, 3)


def test_the_judge_and_the_simulator_send_nothing_either(project, repository):
    def model(request):
        line = {"say": "hello", "done": "agent:" in str(request.json), "reason": "So.", "score": 1}
        return completion("ok" if request.json["model"] == "m" else json.dumps(line))

    main = repository(model, [{"id": "a", "user": "You say hello.", "checks": [{"judge": "It is calm."}]}], pass_rate=1)
    for role in "judge", "simulator":
        main.content[role] = {"chat": role, "base_url": main.server.url, "api_key": "${HELPER_KEY}"}
    assert main.record(HELPER_KEY="another-key-of-the-author").code == 0
    result = main.merge()
    assert (result.code, result.sent) == (0, [])
    for edit in {"checks": [{"judge": "It is kind."}]}, {"user": "You say hi."}:
        main.content["cases"][0] |= edit
        result = main.check(*BASE)
        assert (result.code, result.sent) == (2, []) and "HELPER_KEY" in result.output


def test_a_trial_with_no_answers_is_not_left_out(repository):
    answers = itertools.chain(
        [completion("ok"), (400, {"error": {"message": "too long"}})], itertools.repeat(completion("ok"))
    )
    main = repository(lambda request: next(answers), CASES[:1], concurrency=1)
    main.record()
    assert main.check().code == 2
    assert (main.merge().code, len(main.record().sent), main.merge().code) == (2, 1, 0)


@pytest.mark.parametrize(("said", "code"), [("Forbidden.", 1), ("Forbidden: sk-ant-api03-" + "aB3dE6gH9j" * 9, 2)])
def test_a_late_trial_that_is_never_tolerated_is_not_missed(repository, said, code):
    answers = itertools.chain(["ok"] * 5, [said], itertools.repeat("ok"))
    cases = [case("c0", "hello", {"not_contains": "Forbidden"})]
    main = repository(lambda request: completion(next(answers)), cases, concurrency=1)
    assert (main.record("--repeat", "6").code, main.check().code) == (1, code)


def test_a_recording_that_was_cut_short_is_no_verdict_and_loses_nothing(repository):
    main = repository(cases=CASES[:1], concurrency=1)
    assert "Record again" in main.record("--max-calls", "1").output
    result = main.merge()
    assert result.code == 2 and "more trials than are stored" in result.output
    again = main.record()
    assert len(again.sent) == 3 and "too few of its trials" in again.output
    main.record("--fresh", "--max-calls", "1")
    assert len(main.recorded["c0"]["trials"]) == 4


def test_runs_that_record_at_once_keep_each_others_cases(project, repository):
    def model(request):
        if "hello 0" in str(request.json):
            project.write(FILE, others)
        return completion("ok")

    main = repository(model, pass_rate=1)
    main.record("--filter", "c1")
    others = project.read(FILE).encode()
    (project.root / FILE).unlink()
    main.record("--filter", "c0")
    assert list(main.recorded) == ["c0", "c1"]


def test_recording_in_a_merge_conflict_keeps_both_sides_answers(project, repository):
    def git(*arguments):
        command = [program("git"), "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments]
        return subprocess.run(command, cwd=project.root, capture_output=True).returncode

    def commit(**inputs):
        main.content["cases"] = [case(id, text, OK) for id, text in inputs.items()]
        main.record()
        assert (git("add", FILE), git("commit", "-m", "Record")) == (0, 0)
        return main.recorded

    main = repository(pass_rate=1)
    git("init", "-b", "ours")
    commit(a="old a", b="old b", c="old c")
    git("checkout", "-b", "theirs")
    theirs = commit(a="old a", b="their b", c="their c", e="their e")
    git("checkout", "ours")
    ours = commit(a="our a", b="old b", c="our c", d="our d")
    assert git("merge", "theirs") == 1

    main.content["cases"] += [case("e", "their e", OK)]
    main.content["cases"][1] = case("b", "their b", OK)
    unmerged = main.check()
    assert unmerged.code == 2 and "merge conflict" in unmerged.output
    result = main.record()
    assert (result.code, result.sent) == (0, [])
    assert main.recorded == ours | {"b": theirs["b"], "e": theirs["e"]}


def test_the_file_is_no_edit_to_a_folder_that_holds_it(project, repository):
    project.write("data/a.txt", "a")
    reuse = {"file": "data/answers.json", "depends_on": ["data"]}
    main = repository(cases=CASES[:1], reuse=reuse, world={"files": "data"})
    assert (main.record().code, main.merge().code, main.record(PROMPT="Be kind.").code) == (0, 0, 0)
    result = main.check(*BASE, PROMPT="Be kind.")
    assert result.code == 0 and "edited" not in result.output


def test_a_timeout_that_the_stored_answers_cannot_meet(project, repository):
    main = repository(cases=CASES[:1], pass_rate=1)
    main.record()
    project.write(FILE, re.sub(r'"seconds": [\d.]+', '"seconds": 90', project.read(FILE)).encode())
    assert main.check().code == 0
    result = main.check("--timeout", "60")
    assert result.code == 1 and "would time out after 60 s" in result.output


def test_a_link_that_has_expired_is_no_proof(repository, serve):
    alive = ["/old"]
    links = serve(lambda request: (200 if request.path in alive else 403, {}))
    answers = itertools.chain(["ok", links.url + "/old"], itertools.repeat("ok"))
    main = repository(lambda request: completion(next(answers)), CASES[:1], concurrency=1, reuse=True)
    follows = "'ok' if reply == 'ok' or urllib.request.urlopen(reply) else 'no'"
    assert main.merge(key=KEY, THEN=follows).verdicts == {"c0": "passed"}
    alive.clear()
    assert main.check(*BASE, key=KEY, THEN=follows).verdicts == {"c0": "passed"}


def test_what_a_replay_shows(project, repository):
    """One answer in four is quoted."""
    answers = itertools.cycle(map(completion, ["ok", "ok", "ok", "`ok`"]))
    main = repository(lambda request: next(answers), CASES[:1], concurrency=1)
    main.record()
    main.merge()
    for then in "reply", "{'ok': 'ok'}[reply]":
        result = main.check(*BASE, THEN=then)
        assert result.code == 1 and "failed twice on the very same answers" in result.cases["c0"]["reason"]
        assert (result.cases["c0"]["replays_set_aside"], result.report["summary"]["agent_calls"]) == (1, 5)
    fails_once = "'ok' if os.path.exists('failed') else open('failed', 'w') and 'no'"
    assert main.check(*BASE, THEN=fails_once).verdicts == {"c0": "warned"}


def test_a_replay_that_crashes_for_a_cause_of_its_own_is_played_live(repository):
    known = ["old"]

    def model(request):
        first = request.json["messages"][0]["content"]
        if first == "Be brief.":
            return completion(known[0])
        return completion("ok") if first == known[0] else (404, {"error": {"message": "no such response"}})

    main = repository(model, CASES[:1], reuse=True)
    main.merge(key=KEY, THEN="ask(reply)")
    known[0] = "new"
    for then in "ask(reply, 'more')", "{'new': 'ok'}[reply]":
        result = main.check(*BASE, "--as-baseline", key=KEY, report="next.json", THEN=then)
        assert [trial["verdict"] for trial in result.cases["c0"]["trials"]] == ["passed"] * 4
        assert (result.code, result.cases["c0"]["replays_set_aside"]) == (0, 4)


def test_an_agent_that_cannot_be_reused_costs_no_more(repository):
    main, noise = repository(reuse=True), "ask(reply, 'x' * int.from_bytes(os.urandom(2), 'big'))"
    assert "will not be reused" in main.merge(key=KEY, THEN=noise).output
    result = main.check(*BASE, key=KEY, THEN=noise)
    assert (len(result.sent), result.report["summary"]["agent_calls"]) == (3, 3)


def test_depends_on(project, repository):
    main = repository(cases=CASES[:1], pass_rate=1, reuse={"file": FILE, "depends_on": ["gateway"]})
    project.write("gateway/models.yaml", b"m: large\n")
    main.record()
    project.write("gateway/models.yaml", b"m: large\r\n")
    project.write("gateway/.DS_Store", b"view")
    assert main.check().code == 0
    project.write("gateway/models.yaml", b"m: small\n")
    result = main.check()
    assert (result.code, result.sent) == (2, []) and "gateway changed" in result.output


@pytest.mark.parametrize(
    ("file", "words"),
    [
        ("../answers.json", "leads out of"),
        ("link/answers.json", "leads out of"),
        (".git/answers.json", "leads out of"),
        ("asking.py", "ends in .json"),
        ("package.json", "is no file of answers"),
    ],
)
def test_it_writes_over_nothing_else(project, repository, file, words):
    (project.root / "link").symlink_to(project.root.parent)
    project.write("package.json", {"version": 1})
    result = repository(reuse={"file": file}).record()
    assert (result.code, result.sent) == (2, []) and words in result.output


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_a_stored_file_still_gates_and_is_written_the_same(project, sample):
    """Users commit these. Never write a sample again: add one for a new format."""
    shutil.copytree(sample, project.root, dirs_exist_ok=True)
    assert project.check(None).verdicts == {"kind": "passed", "rude": "failed"}
    project.check(None, "--record")
    assert project.read(FILE) == (sample / FILE).read_text()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (' "cases"', '<<<<<<< HEAD\n "cases"', ":5: has the marks of a merge conflict"),
        ('"version": 1', '"version": 2', "by a newer ci-eval"),
        ('"trials"', '"trails"', "is corrupt"),
        ('"answered": "', '"answered": "<b>', "is corrupt"),
        ('"MODEL_KEY"', '"A=B"', "is corrupt"),
        ('"body": ', '"is_base64": true, "body": ', "is corrupt.*`body` is not Base64"),
        ('"cases"', '"x": ' + "[" * 100_000, "is corrupt"),
        ('"cases"', " " * 300_000 + '"cases"', "larger than the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_damaged_file_is_named_for_its_cause(project, monkeypatch, old, new, words):
    monkeypatch.setattr(limits, "FILE_BYTES", 200_000)
    path = project.write(FILE, (SAMPLES[0] / FILE).read_text().replace(old, new).encode())
    with pytest.raises(RunError, match=words):
        answer_files.read(path)


def test_no_cut_of_a_file_opens(project):
    whole = (SAMPLES[0] / FILE).read_bytes().rstrip()
    for end in range(1, len(whole), 37):
        with pytest.raises(RunError, match="is corrupt"):
            answer_files.read(project.write(FILE, whole[:end]))
