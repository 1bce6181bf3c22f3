import base64
import re
from urllib.parse import quote
from xml.etree import ElementTree

import pytest
from support.project import OK, case, manifest

FILES = "--junit", "a.xml", "--markdown", "a.md", "--html", "a.html"
DO = {"python": "agent:do"}


def test_junit(project):
    cases = [case("failed", "reply = 'a\\0\\x1b\\ud800\\ufffe]]>'", OK), case("errored", "1 / 0", OK)]
    cases += [case("warned", "", {"similarity": "zzz"}), case("skipped", "", OK, skip="later")]
    project.check(manifest(*cases, target=DO), *FILES).assert_ids_are_verdicts()
    root = ElementTree.parse(project.root / "a.xml").getroot()
    assert [[child.tag for child in test] for test in root.iter("testcase")] == [
        ["failure"],
        ["error"],
        ["system-out"],
        ["skipped"],
    ]
    assert (root.get("tests"), root.get("failures"), root.get("errors")) == ("4", "1", "1")
    project.check("cases: [", *FILES)
    assert "not valid YAML" in ElementTree.parse(project.root / "a.xml").find(".//error").text


SECRET = 'Zq8Xv2Lm/9Rt4"Kp7Wn3Hs'


@pytest.mark.parametrize(
    ("code", "check"),
    [
        ("reply = s", OK),
        ("reply = 'x' * 290 + s", OK),
        ("reply = s + 'x' * 20", {"ends_with": "y"}),
        ("reply = s", {"not_regex": "Zq.{9}"}),
        ("reply = {s: [s]}", {"json_schema": {"type": "array"}}),
        ("reply = {'reply': 'a', 'tool_calls': [{'name': s, 'arguments': {'k': 'x' * 280 + s}}]}", "no_tools"),
        ("print(s + 'x' * 1990); raise ValueError(s)", OK),
        (f"reply = {quote(SECRET)!r} + {base64.b64encode(SECRET.encode()).decode()!r}", OK),
    ],
)
def test_no_part_of_a_secret_reaches_any_output(project, github, code, check):
    content = manifest(case("a", "s = os.environ['SHOP_KEY']; " + code, check), target=DO)
    outcome = project.check(content, "-v", *FILES, env={"SHOP_KEY": SECRET})
    assert outcome.code == 1
    for text in (
        outcome.output,
        github.publish().output,
        *github.ours,
        *map(project.read, ["report.json", *FILES[1::2]]),
    ):
        assert not re.search("Zq8Xv2|7Wn3Hs|WnE4WHYy", text)


def test_other_kinds_of_secret(project, serve):
    shaped = "sk-" + "aB3" * 10
    server = serve(
        lambda request: {
            "reply": f"{request.headers['X-Auth']} {shaped} dotenv-value risk-{'a1' * 12}",
            "pin": 12345678,
        }
    )
    project.write(".env", "DB_PASSWORD=dotenv-value\n")
    content = manifest(
        case("a", "x", {"contains": shaped}), target={"http": server.url, "headers": {"X-Auth": "${WORD}"}}
    )
    outcome = project.check(content, env={"WORD": "abc123", "PIN_SECRET": "12345678", "ODD_KEY": "completed"})
    run = outcome.run("a")
    assert (outcome.code, run["reply"], run["metadata"], run["status"]) == (
        0,
        f"*** *** *** risk-{'a1' * 12}",
        {"pin": "***"},
        "completed",
    )


def test_markdown_is_a_diff_in_a_fixed_order(project):
    def suite(broken, mended, soft, *more):
        cases = [case("broken", "broken", OK), case("mended", "mended", OK), case("both", "both", OK)]
        replies = {"broken": broken, "mended": mended, "both": "no", "soft": soft, "gone": "ok"}
        project.write_lines(
            "runs.jsonl",
            [
                {"id": id, "reply": text, "tool_calls": [text + "_tool"], "cost": len(text)}
                for id, text in replies.items()
            ],
        )
        return manifest(*cases, case("soft", "soft", {"similarity": "abcd"}), *more, target={"recorded": "runs.jsonl"})

    project.check(suite("ok", "no", "abcd", case("gone", "gone", OK)), report="base.json")
    outcome = project.check(suite("nope", "ok", "abxx"), "--baseline", "base.json", "--markdown", "a.md")
    order = [
        "Failed: 2 of 4 cases",
        "Newly broken",
        "| `ok` | `nope` |",
        "| `ok_tool()` | `nope_tool()` |",
        "Mended",
        "Failing on both",
    ]
    order += [
        "**Removed:** `gone`",
        "0.50 (-0.50)",
        "Cost per trial: **3.00 (+20%)**",
        "ci-eval check --baseline base.json --filter broken --filter both",
    ]
    assert re.search(".*".join(map(re.escape, order)), project.read("a.md"), re.DOTALL), project.read("a.md")
    assert re.search(
        "Newly broken.*nope.*base branch.*ok_tool.*Mended.*both sides.*Removed: gone", outcome.stdout, re.DOTALL
    )
