"""`--blame` from the command line, with a scripted model."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from blame.dialects import DIALECTS, SETUP
from support import model
from support.project import OK, case, manifest
from support.server import completion

pytestmark = pytest.mark.slow
RULES = [f"Rule {n}: help with topic {n}." for n in range(1, 13)]
SKILL = "# Refunds\nAsk for the order.\nVerify the customer.\nThen refund.\n"
KEY = {"OPENAI_API_KEY": "key-of-the-test-0123"}


class Shop:
    """A baseline, and then a pull request with two harmless edits. The model says no where `is_broken`."""

    def __init__(self, project, serve):
        self.project, self.is_broken = project, lambda request: False
        self.server = serve(self._answer)
        shutil.copy(Path(__file__).with_name("dialects.py"), project.root)
        subprocess.run(["git", "init", "-q", project.root], check=True)
        self.write({})

    def _answer(self, request):
        text, path = json.dumps(request.json), request.path
        speak = {"completions": model.chat, "responses": model.responses, "messages": model.messages}
        answer = speak.get(path.rpartition("/")[2], model.gemini)(None if "# Refunds" in text else ("look", {}), False)
        return json.loads(json.dumps(answer).replace('"ok"', '"no"')) if self.is_broken(path + text) else answer

    def write(self, lines, skill=SKILL, **setup):
        rules = (lines.get(number, rule) for number, rule in enumerate(RULES, 1))
        self.project.write("prompt.txt", "\n".join(filter(None, rules)))
        self.project.write("skill.md", skill), self.project.write("setup.json", SETUP | setup)

    def record(self, names=("chat",), target=None, **keys):
        url = self.server.url
        target = target or {"python": "dialects:answer", "observe": {"openai": url, "anthropic": url, "gemini": url}}
        cases = (case(name, f"{name} please", OK) for name in names)
        content = manifest(*cases, target=target, **{"reuse": True, "pass_rate": "baseline", "concurrency": 2} | keys)
        assert self.project.check(content, "--as-baseline", report="base.json", env=KEY).code == 0

    def blame(self, *flags, lines=None, env=KEY, **changes):
        self.write({2: "Be careful.", 11: "Be patient.", **(lines or {})}, **changes)
        return self.project.check(None, "--baseline", "base.json", "--blame", *flags, env=env)


@pytest.fixture
def shop(project, serve):
    return Shop(project, serve)


def named(outcome):
    assert outcome.code == 1, outcome.output
    causes = outcome.report["causes"]
    return [(c["where"], c["before"], c["after"], c["file"], c["line"], sorted(c["cases"])) for c in causes]


def test_a_line_of_the_prompt_is_named_for_every_provider(shop):
    shop.record(DIALECTS)
    shop.is_broken = lambda request: "Be quick" in request
    outcome = shop.blame(lines={7: "Be quick to refund."})
    assert named(outcome) == [("the system prompt", RULES[6], "Be quick to refund.", "prompt.txt", 7, sorted(DIALECTS))]
    [cause] = outcome.report["causes"]
    assert (cause["with_edit"]["passes"], cause["without_edit"]["passes"]) == (0, cause["without_edit"]["trials"])
    assert [edit["after"] for edit in outcome.report["differences"]] == [
        "Be careful.",
        "Be quick to refund.",
        "Be patient.",
    ]
    assert set(outcome.verdicts.values()) == {"failed"} and outcome.report["blame"]["notes"] == []


@pytest.mark.parametrize(
    ("name", "is_broken", "changes", "cause"),
    [
        ("responses", lambda request: "topic 5" not in request, {"lines": {5: ""}}, (RULES[4], "", "prompt.txt", 5)),
        ("gemini", lambda request: "/tiny-1:" in request, {"model": "tiny-1"}, ("large", "tiny-1", "setup.json", 3)),
        (
            "chat",
            lambda request: "Do not use" in request,
            {"tools": {"look": "Do not use."}},
            ("Look up an order.", "Do not use.", "setup.json", 5),
        ),
        (
            "anthropic",
            lambda request: "Trust the" in request,
            {"skill": SKILL.replace("Verify", "Trust")},
            ("Verify the customer.", "Trust the customer.", "skill.md", 3),
        ),
    ],
    ids=["a removed line", "the model", "a description", "a skill"],
)
def test_each_kind_of_edit_is_named(shop, name, is_broken, changes, cause):
    shop.record([name])
    shop.is_broken = is_broken
    assert [found[1:5] for found in named(shop.blame(**changes))] == [cause]


def test_the_chat_target(shop):
    tools = [{"name": "look", "returns": SKILL}]
    shop.record(target={"chat": "m", "base_url": shop.server.url, "system_file": "prompt.txt", "tools": tools})
    shop.is_broken = lambda request: "Be quick" in request
    assert [found[2:5] for found in named(shop.blame(lines={7: "Be quick."}))] == [("Be quick.", "prompt.txt", 7)]


def test_with_no_cause_it_says_why(shop):
    shop.record()
    in_code = shop.blame(suffix="!")
    assert named(in_code) == [] and "the cause is in the code or the tools" in in_code.report["blame"]["notes"][0]

    calls = in_code.report["summary"]["agent_calls"] - in_code.report["blame"]["trials"]
    capped = shop.blame("--max-calls", str(calls + 1), suffix="!")
    assert (named(capped), capped.report["summary"]["agent_calls"]) == ([], calls + 1)
    assert "--max-calls" in capped.report["blame"]["notes"][0]

    green = shop.blame()
    assert (green.code, green.report["blame"], len(green.report["differences"])) == (0, None, 2)

    shop.record(reuse=False)
    assert "no stored requests" in shop.blame(suffix="!").report["blame"]["notes"][0]


def test_with_no_key_the_differences_come_from_the_committed_answers(shop):
    shop.record(reuse={"file": "answers.json"})
    shop.is_broken = lambda request: "Be quick" in request
    shop.write({2: "Be careful.", 7: "Be quick.", 11: "Be patient."})
    shop.project.check(None, "--record", env=KEY)
    shop.server.requests.clear()
    outcome = shop.blame(lines={7: "Be quick."}, env={"OPENAI_API_KEY": None})
    assert (named(outcome), len(outcome.report["differences"]), shop.server.requests) == ([], 3, [])
    assert "has no OPENAI_API_KEY" in outcome.report["blame"]["notes"][0]


def test_ten_failures_have_one_cause(shop):
    names = [f"chat {number}" for number in range(10)]
    shop.record(names)
    shop.is_broken = lambda request: "Be quick" in request
    outcome = shop.blame(lines={7: "Be quick."})
    assert [found[-1] for found in named(outcome)] == [names] and outcome.report["blame"]["notes"] == []


AGENT = """
import json, os, urllib.request

def answer(text):
    prompt, example, prefix = open("parts.txt").read().split("|")
    said = [("system", prompt), ("user", "Hi"), ("assistant", example), ("user", text)]
    body = json.dumps({"model": "m", "messages": [{"role": role, "content": text} for role, text in said]}).encode()
    with urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body) as response:
        reply = json.load(response)["choices"][0]["message"]["content"]
    return reply.split(prefix)[1] if prefix else reply
"""


def test_the_code_is_not_accused_of_what_could_not_be_undone(project, serve):
    def reply(request):
        text = json.dumps(request.json)
        return completion("Reply:" * ("Label it" in text) + ("no" if "rude" in text.lower() else "ok"))

    project.write("agent.py", AGENT), project.write("parts.txt", "Be brief.|Hello.|")
    target = {"python": "agent:answer", "observe": {"openai": serve(reply).url}}
    content = manifest(case("a", "Where is it?", OK), target=target, reuse=True)
    assert project.check(content, "--as-baseline", report="base.json").code == 0
    # An example's answer, and a prompt that changed together with the code that reads the answer.
    for parts in ("Be short.|A rude answer.|", "Label it, and be rude.|Hello.|Reply:"):
        project.write("parts.txt", parts)
        outcome = project.check(None, "--baseline", "base.json", "--blame")
        assert named(outcome) == [] and outcome.report["blame"]["notes"][0].startswith("Cannot tell"), parts


def test_a_simulated_users_words_are_no_edit(project, serve):
    url = serve(lambda request: completion("ok")).url
    project.write("user.py", "import json\ndef say(_): return json.dumps({'say': open('say').read(), 'done': True})")
    cases = [{"id": "a", "user": "Ask.", "checks": [OK]}]
    content = manifest(*cases, target={"chat": "m", "base_url": url}, simulator={"python": "user:say"}, reuse=True)
    project.write("say", "Where is my order, please?")
    assert project.check(content, "--as-baseline", report="base.json").code == 0
    project.write("say", "Where is my order, then?")
    outcome = project.check(None, "--baseline", "base.json")
    assert (outcome.code, outcome.report["differences"]) == (0, [])
