import base64

import pytest
from support.project import case, manifest

from ci_eval.text import masking


@pytest.mark.parametrize(
    "name",
    [
        "API_KEY",
        "apiKey",
        "OPENAIKEY",
        "KEY_2",
        "PGPASSWORD",
        "AUTH_TOKENS",
        "DB_PASS",
        "MYSQL_PWD",
        "NPM__AUTH",
        "GOOGLE_CREDENTIALS_JSON",
        "SLACK_WEBHOOK_URL",
        "SENTRY_DSN",
        "SECRET_KEY_BASE",
    ],
)
def test_secret_name(name):
    assert masking.is_secret_name(name)


@pytest.mark.parametrize(
    "name",
    [
        "KEYCLOAK_REALM",
        "TOKENIZERS_PARALLELISM",
        "MONKEY_NAME",
        "PWD",
        "OLDPWD",
        "BYPASS",
        "GIT_AUTHOR_NAME",
        "SSH_AUTH_SOCK",
    ],
)
def test_other_name(name):
    assert not masking.is_secret_name(name)


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("postgres://app:p@ss@db/shop", "postgres://app:***@db/shop"),
        ("redis://:hunter2@cache", "redis://:***@cache"),
        ("Server=db;Password={a;b};Port=1", "Server=db;Password=***;Port=1"),
        ("host=db password=hunter2 port=1", "host=db password=*** port=1"),
        ("jdbc:mysql://db/shop?user=a&pwd=hunter2", "jdbc:mysql://db/shop?user=a&pwd=***"),
        ("http://host:8080/a@b and mail://x me@example.com", None),
        ("login(password=password)", None),
        ("Basic understanding", None),
    ],
)
def test_password_in_an_address(text, masked):
    assert masking.mask(text) == (masked or text)


def test_a_known_secret_by_itself_and_in_a_basic_header():
    masking.add_environment({"DATABASE_URL": "postgres://app:s3cret%21pass@db/shop"})
    header = base64.b64encode(b"someone:s3cret!pass").decode()
    assert masking.mask(f"s3cret!pass, Authorization: Basic {header}") == "***, Authorization: Basic ***"


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        # As pydantic shortens the settings in its error.
        ("input_value={'shop': 'Lg70aB1cD2eF3...J5kL6mN7oP8'}", "input_value={'shop': '***...***'}"),
        ("{'a': 'b...0aB1cD2eF3gH4iJ5kL6mN7oP8'}", "{'a': 'b...***'}"),
        ("Using Lg70aB1cD2… now", "Using ***… now"),
        ("Open https://hooks... or Lg70...7oP8, or order A1234567...", None),
        ("Set it to sk-ant-api03-... in ap-southeast-2", None),
        ("Using sk-ant-api03-Zx81... now", "Using ***... now"),
    ],
)
def test_what_is_left_of_a_secret_beside_an_ellipsis(text, masked):
    masking.add_environment({"SHOP_KEY": "Lg70aB1cD2eF3gH4iJ5kL6mN7oP8", "WEBHOOK": "https://hooks.example.com/1"})
    masking.add_environment({"API_KEY": "sk-ant-api03-Zx81kQp0LmN4", "KMS_KEY": "arn:aws:kms:ap-southeast-2:1:key/a"})
    assert masking.mask(text) == (masked or text)
    assert masking.holds_known(text) == bool(masked)


def test_a_longer_secret_is_masked_around_a_kept_name():
    masking.add("password")
    masking.add("reset-password 4711")
    masking.keep(["reset-password"])
    assert masking.mask("reset-password, password, reset-password 4711") == "reset-password, ***, ***"


def test_the_manifests_own_names_stay_readable(project):
    checks = {"tool_not_called": "set_password", "label": "no password change"}, {"contains": "zzz"}
    suite = manifest(case("reset-password", {"reply": "my password", "tool_calls": ["set_password"]}, *checks))
    env = {"POSTGRES_PASSWORD": "password", "GITHUB_STEP_SUMMARY": "summary.md"}
    outcome = project.check(suite, env=env)
    assert outcome.run("reset-password")["reply"] == "my ***"
    assert "no password change: Forbidden tool call: set_password" in outcome.stdout
    project.cli("publish", "report.json", env=env)
    assert "--filter reset-password" in project.read("summary.md")


def test_a_url_is_shown_without_what_a_variable_put_into_it(project, serve):
    server = serve(lambda request: (404, f"Cannot POST {request.path}".encode()))
    env = {"HOOK": "T04/abcdef0123456789xyz", "SIG": "0123456789abcdef", "WHOLE": f"{server.url}/in/brief"}
    for url, shown in (server.url + "/hooks/${HOOK}?s=${SIG}", "/hooks/***"), ("${WHOLE}/chat", "/***/chat"):
        outcome = project.check(manifest(case("a", "x", "succeeded"), target={"http": url}), env=env)
        assert f"POST {server.url}{shown} gave HTTP 404" in outcome.stdout
        assert "0123456789" not in outcome.output + project.read("report.json")


def test_the_agent_does_not_get_gitlabs_token(project):
    code = "reply = os.environ.get('CI_JOB_TOKEN', 'no') + os.environ.get('CI_REPOSITORY_URL', 'ne')"
    env = {"CI_JOB_TOKEN": "t" * 20, "CI_REPOSITORY_URL": f"https://ci:{'t' * 20}@example.com/a.git"}
    assert project.check(manifest(case("a", code, {"exact": "none"}), target={"python": "agent:do"}), env=env).code == 0
