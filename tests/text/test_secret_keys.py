"""Secrets that are known by where they stand."""

import base64
import json
import random

import pytest
from support.project import OK, case, manifest

from ci_eval.text import masking


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"password": "a\\"b", "user": "ada"}', '{"password": "***", "user": "ada"}'),
        ("{'clientSecret': 'x y'}", "{'clientSecret': '***'}"),
        ('{"github_token":"abcdefgh12345678"}', '{"github_token":"***"}'),
        ("https://f.example/a.png?sp=r&sig=abc%2B1&v=2", "https://f.example/a.png?sp=r&sig=***&v=2"),
        ("https://f.example/a?X-Goog-Signature=00ff now", "https://f.example/a?X-Goog-Signature=*** now"),
        ("A=1\nexport SHOP_API_KEY=abcdef123456\nB=2", "A=1\nexport SHOP_API_KEY=***\nB=2"),
        ('{"f": "db:\\n  password: hunter22\\nport: 1"}', '{"f": "db:\\n  password: ***\\nport: 1"}'),
        ("SMTP_PASS=correcthorse", "SMTP_PASS=***"),
        ('client_secret = "plain"', 'client_secret = "***"'),
        ('{"password": 4321, "n": 4321}', '{"password": 0, "n": 4321}'),
        ("AccountName=shop;AccountKey=abc+def==;Suffix=x", "AccountName=shop;AccountKey=***;Suffix=x"),
    ],
)
def test_masked(text, expected):
    assert masking.mask(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        '{"token": "Hello", "key": "reports/2026/q1.pdf", "next_page_token": "abcdefgh12345678", "input_tokens": 5}',
        "def log_in(\n    password: str\n):\n    api_key = os.environ['KEY']\n    password = given\n",
        "Your password: it must have 12 letters.\nSORT_KEY=name",
        '{"password": {"type": "string"}, "api_key": "", "secret": "the cake is a lie"}',
        '{"url": "https://shop.example/redeem?code=WELCOME2027", "content": "?code=0", "temperature": 0}',
    ],
)
def test_left_alone(text):
    assert masking.mask(text) == text


@pytest.mark.parametrize("seed", range(30))
def test_json_stays_json_at_any_depth(seed):
    draw = random.Random(seed)
    secret = "S" + "".join(draw.choices("ab \"'\\:,{}\u00e9", k=draw.randrange(12))) + "T"
    value = {"password": secret, "after": "kept"}
    for _ in range(depth := seed % 3):
        value = {"content": json.dumps(value)}
    found = json.loads(masking.mask(json.dumps(value)))
    for _ in range(depth):
        found = json.loads(found["content"])
    assert found == {"password": "***", "after": "kept"}


def test_each_of_very_many_secrets_is_masked():
    secrets = [f"token-{random.Random(n).getrandbits(64):x}" for n in range(500)]
    for secret in secrets:
        masking.add(secret)
    assert masking.mask(" ".join(secrets[::50])) == " ".join(["***"] * 10)


def test_a_record_a_state_and_their_difference(project):
    project.write(".env.local", "LOCAL_API_KEY=LEAK-local-0123")
    project.write("config/prod.env", "PROD_API_KEY=LEAK-prod-01234")
    project.write(
        "shop.py",
        """
        import os
        os.environ["SUB_API_KEY"] = "LEAK-set-at-import"
        user = {"api_token": "LEAK-before-0123", "password": "LEAK", "authorization": "approved"}

        def snapshot():
            return {"ada": user}

        def answer(text):
            user.update(api_token="LEAK-after-0123", password="LEAK2")
            call = {"name": "log_in", "arguments": {"password": 1234}, "result": '{"access_token": "LEAK-result-0123"}'}
            call["arguments"]["sh"] = "curl -H 'Authorization: Bearer LEAK-bearer-0123456789'"
            user["env"] = [{"name": "API_KEY", "value": "LEAK-listed-0123"}]
            reply = f"approved LEAK-result-0123 LEAK-local-0123 LEAK-prod-01234 {os.environ['SUB_API_KEY']}"
            return {"reply": reply, "tool_calls": [call]}
        """,
    )
    world = {"state": {"python": "shop:snapshot"}}
    content = manifest(case("a", "x", {"changes": {}}, OK), target={"python": "shop:answer"}, world=world)
    outcome = project.check(content, "--html", "page.html", "--markdown", "comment.md")
    assert "LEAK" not in outcome.output + "".join(map(project.read, ["report.json", "page.html", "comment.md"]))
    run = outcome.run("a")
    assert (run["reply"], run["tool_calls"][0]["arguments"]["password"]) == ("approved *** *** *** ***", "***")


def test_a_secret_that_a_turn_sets_before_it_dies(project):
    code = "os.environ['SHOP_KEY'] = key = 'leak'.upper() + '-0123'; print('using', key); os._exit(3)"
    outcome = project.check(manifest(case("errored", code, OK), target={"python": "agent:do"}))
    assert "using ***" in outcome.stdout and "LEAK" not in outcome.output + project.read("report.json")


def test_an_attachment_is_stored_as_its_size_and_digest(project):
    image = base64.b64encode(random.Random(1).randbytes(3000)).decode()
    parts = [{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{image}"}}, {"source": {"data": image}}]
    project.write("looks.py", "def answer(input): return 'ok' if len(str(input)) > 8000 else 'no'")
    outcome = project.check(manifest(case("passed", {"parts": parts}, OK), target={"python": "looks:answer"}))
    outcome.assert_ids_are_verdicts()
    assert image[:100] not in project.read("report.json") and "masked" not in outcome.cases["passed"]["trials"][0]
    assert outcome.run("passed")["input"]["parts"][1]["source"]["data"].startswith("(3000 bytes, digest ")


def test_a_secret_among_a_commands_options_is_in_no_report(project):
    command = ["sh", "-c", "echo ok", "--token", "t0ken-of-the-shop-1", "--max-tokens", "40960000"]
    target = {"command": command, "mcp": {"shop": "cat --api-key=key-of-the-shop-2"}, "env": {"A": "{{ mcp.shop }}"}}
    checked = case("failed", "x", {"command": "false --token t0ken-of-the-shop-3"})
    hooked = case("errored", "x", OK, world={"setup": {"command": "false --password=word-of-the-shop-4"}})
    project.check(manifest(case("passed", "x", OK), checked, hooked, target=target)).assert_ids_are_verdicts()
    assert "of-the-shop" not in project.read("report.json") and "40960000" in project.read("report.json")
