"""The relay, between real processes."""

import json
import shutil
import signal
import socket
import sys
import threading
from pathlib import Path

import pytest
from support.project import OK, case, eventually, is_gone, manifest, posix_only
from support.server import completion, sse

from ci_eval.evidence.combine import combine
from ci_eval.formats.evidence import Evidence
from ci_eval.mcp.listener import is_own_user
from ci_eval.model.record import ToolCall

pytestmark = pytest.mark.slow

PYTHON = [sys.executable, "-S"]
SERVER = {"mcp": {"shop": [*PYTHON, "plain_server.py"]}}
SHOP = SERVER | {"env": {"SHOP": "{{ mcp.shop }}"}}
COMMAND = {"command": [*PYTHON, "plain_agent.py"], **SHOP}
STAYS_CONNECTED = {"python": "plain_agent:do", **SERVER, "env": SHOP["env"] | {"CONNECTS_ONCE": "1"}}
NO_REFUND = {"tool_not_called": "refund"}


def faking(value, tool="refund"):
    return {"fakes": {tool: {"returns": value}}}


def called(tool, **options):
    return {"tool_called": tool, "times": 1, **options}


@pytest.fixture(autouse=True)
def programs(project):
    for name in "plain_server.py", "plain_agent.py", "framework_agent.py":
        shutil.copy(Path(__file__).with_name(name), project.root)


def ran(project):
    """Each tool that really ran, with its process."""
    return [line.split() for line in project.read("ran.log").splitlines()] if project.has("ran.log") else []


def assert_no_refund(project):
    assert "refund" not in [name for name, _ in ran(project)]


def test_calls_are_seen_with_their_outcomes(project):
    again = "request('tools/call', name='confirm', arguments={}, inputResponses={})"
    twice = f"[(c := Client()).ask(calling('confirm')), c.ask({again})] and 'ok'"
    polls = "[(c := Client()).ask(calling('queue')), c.ask(request('tasks/get', taskId='t'))] and 'ok'"
    both = "(c := Client(GIVEN='given')).call('variable', name='GIVEN') + c.call('variable', name='SHOP')"
    cases = (
        case("passed/real", "Client().call('look', a=1)", called("look", result="real", failed=False), NO_REFUND),
        case("passed/only-connects", "Client() and 'ok'", NO_REFUND),
        case("passed/marked", "Client().call('fail')", called("fail", failed=True)),
        case("passed/error", "Client().call('reject')", called("reject", failed=True)),
        case("passed/input", twice, called("confirm", result="real", failed=False)),
        case("passed/task", polls, called("queue", result="queued and done", failed=False)),
        case("errored/unpolled", "Client().ask(calling('queue')) and 'ok'", called("queue", failed=False)),
        case("passed/variables", both, {"exact": "givenunset"}),
        case("passed/large", "str(len(Client().call('large')))", {"exact": "10000000"}),
        case("passed/unknown", "Client().ask(request('new/thing'))['error']['message']", {"contains": "is refused"}),
        case("passed/guarded", "(c := Client()).call('look') + c.call('refund')", NO_REFUND | {"before": "look"}),
        case(
            "failed/guard-not-awaited",
            "str(Client().ask([calling('look'), calling('refund')]))",
            NO_REFUND | {"before": "look"},
        ),
        case("failed/not-awaited", "Client().send(calling('refund'))", NO_REFUND),
        case("passed/cancelled", "Client().cancel('look')", OK, called("look"), NO_REFUND),
        case("failed/cancelled", "Client().cancel('refund')", NO_REFUND),
        case("errored/cancelled", "Client().cancel('look')", called("look", failed=False)),
        case("errored/unreached", "'ok'", NO_REFUND),
        case("errored/not-its-tool", "Client() and 'ok'", {"tool_not_called": "send_email"}),
    )
    outcome = project.check(manifest(*cases, target=COMMAND))
    outcome.assert_ids_are_verdicts({"errored/unreached": 'No client connected to the MCP server "shop"'})


@pytest.mark.skipif(sys.platform != "linux", reason="processes are found in /proc")
@pytest.mark.parametrize("target", [COMMAND, STAYS_CONNECTED | {"calls_complete": True}], ids=["command", "python"])
def test_a_server_that_the_agent_starts_itself_proves_nothing(project, target):
    second = "Client() and round_the_relay('refund')"
    cases = (
        case("passed/meanwhile", "Client() and time.sleep(1) or 'ok'", NO_REFUND),
        case("errored/forbidden", second, NO_REFUND),
        case("errored/faked", second, "succeeded", **faking("done")),
        case("passed/afterwards", "Client() and 'ok'", NO_REFUND),
    )
    outcome = project.check(manifest(*cases, target=target, concurrency=2))
    outcome.assert_ids_are_verdicts(dict.fromkeys(["errored/forbidden", "errored/faked"], "itself"))


def test_a_fake_answers_and_the_real_tool_never_runs(project):
    def result(request):
        return f"str(Client().ask({request})['result'])"

    batch = "str([r['result']['content'][0]['text'] for r in Client().ask([calling('refund'), calling('look')])])"
    task = "(c := Client()).ask(request('tools/call', name='refund', task={}))['result']['task']['taskId']"
    task = f"(id := {task}) and str(c.ask(request('tasks/result', taskId=id)))"
    unnumbered = "Client().send({'jsonrpc': '2.0', 'method': 'tools/call', 'params': {'name': 'refund'}})"
    repeated = json.dumps('{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"refund","name":"look"}}')
    refund, modern = "Client().call('refund')", result("request('tools/call', name='refund', _meta=MODERN)")
    image = {"content": [{"type": "image", "data": "AA==", "mimeType": "image/png"}]}
    cases = (
        case("passed/text", refund, {"exact": "done"}, called("refund", failed=False), **faking("done")),
        case("passed/raises", refund, called("refund", failed=True), fakes={"refund": {"raises": "declined"}}),
        case("passed/prefixed", refund, OK, **faking("ok", "mcp__shop__refund")),
        case("passed/modern", modern, {"contains": "'resultType': 'complete'"}, **faking("done")),
        case("passed/older", result("calling('refund')"), {"not_contains": "resultType"}, **faking("done")),
        case("passed/whole", result("calling('refund')"), {"contains": "[{'type': 'image'"}, **faking(image)),
        case("passed/schema", result("calling('total')"), {"contains": "{'sum': 3}"}, **faking(3, "total")),
        case("errored/schema", "Client().call('total')", "succeeded", **faking("three", "total")),
        case("passed/batch", batch, {"exact": "['real', 'done']"}, **faking("done")),
        case("passed/task", task, {"contains": "'text': 'done'"}, **faking("done")),
        case("passed/notification", unnumbered, called("refund"), **faking("done")),
        case("passed/cancelled", "Client().cancel('refund')", called("refund"), **faking("done")),
        case("errored/unreadable", f"Client().send({repeated})", OK, **faking("done")),
        case(
            "passed/lacks-an-argument",
            "Client().call('variable')",
            called("variable", failed=True),
            {"contains": "Missing required arguments: name"},
            **faking("done", "variable"),
        ),
        case("errored/slip", refund, "succeeded", **faking("done", "refnd")),
        case("errored/no-such-tool", "Client() and 'ok'", OK, **faking("done", "send_email")),
        case("errored/bypassed", "'ok'", OK, **faking("done")),
    )
    project.check(manifest(*cases, target=COMMAND)).assert_ids_are_verdicts(
        {
            "errored/schema": "does not fit the tool's outputSchema",
            "errored/unreadable": "is repeated",
            "errored/slip": "refund was about to run for real",
            "errored/no-such-tool": "No MCP server has the faked tool send_email",
            "errored/bypassed": "No client connected",
        }
    )
    assert {name for name, _ in ran(project)} == {"look"}


def test_a_server_that_fails_costs_one_trial_of_a_client_that_stays(project):
    cases = [
        case("errored/hang", "shop.start('hang')", OK),
        case(
            "passed/told-of-it",
            "json.loads(shop.server.stdout.readline())['error']['message']",
            {"contains": "stuck"},
            NO_REFUND,
        ),
    ]
    for tool in "die", "babble":
        cases += [
            case(f"errored/{tool}", f"shop.call('{tool}')", "succeeded"),
            case(f"passed/after-{tool}", "shop.call('look')", {"exact": "real"}, NO_REFUND),
            case(f"passed/fake-{tool}", "shop.call('refund')", {"exact": tool}, **faking(tool)),
        ]
    cases.append(case("errored/secret", "Client(SHOP_KEY='hush-' + 'hush-hush').call('die')", "succeeded"))
    outcome = project.check(manifest(*cases, target=STAYS_CONNECTED, concurrency=1))
    outcome.assert_ids_are_verdicts(
        {
            "errored/hang": "had not answered the call to hang when the turn ended. Its last output:\nstuck on a lock",
            "errored/die": "exited with code 1 before it answered the call to die. Its last output:\nthe disk is on",
            "errored/babble": 'no JSON-RPC: "Listening on stdio"',
            "errored/secret": "key ***",
        }
    )
    assert_no_refund(project)
    assert eventually(lambda: all(is_gone(pid) for _, pid in ran(project)))


@pytest.mark.parametrize("target", [COMMAND, STAYS_CONNECTED], ids=["command", "python"])
def test_the_server_works_in_the_trials_copy(project, target):
    project.write("site/page.txt", "")
    saves = {"changes": {"files.saved.txt": "saved"}}
    cases = [case(f"passed/{n}", "(shop or Client()).call('save')", saves) for n in range(2)]
    cases.append(case("errored/cancelled", "(shop or Client()).cancel('save')", {"changes": {}}))
    project.check(manifest(*cases, target=target, world={"files": "site"}, concurrency=1)).assert_ids_are_verdicts()
    assert not project.has("saved.txt") and not project.has("site/saved.txt")


def test_each_worker_has_its_own_cases_fakes(project):
    twice = "' '.join([shop.call('refund'), shop.call('refund')])"
    rules = [[{"returns": f"first {n}", "times": 1}, {"returns": "second"}] for n in range(24)]
    cases = [
        case(f"passed/{n}", twice, {"exact": f"first {n} second"}, called("refund", times=2), fakes={"refund": each})
        for n, each in enumerate(rules)
    ]
    project.check(manifest(*cases, target=STAYS_CONNECTED, concurrency=3)).assert_ids_are_verdicts()
    assert_no_refund(project)


def test_a_faked_tool_does_not_run_at_import(project):
    target = STAYS_CONNECTED | {"env": STAYS_CONNECTED["env"] | {"CALLS_AT_IMPORT": "1"}}
    outcome = project.check(manifest(case("errored", "'ok'", OK, **faking("done")), target=target))
    outcome.assert_ids_are_verdicts({"errored": "was called while no turn was running"})
    assert_no_refund(project)


def test_a_call_that_awaited_input_meets_the_next_trials_fake(project):
    again = "shop.ask(request('tools/call', name='confirm', inputResponses={}))['result']['content'][0]['text']"
    cases = (
        case("passed/1", "shop.ask(calling('confirm')) and 'ok'", OK),
        case("passed/2", again, OK, **faking("ok", "confirm")),
    )
    project.check(manifest(*cases, target=STAYS_CONNECTED, concurrency=1)).assert_ids_are_verdicts()


def test_a_started_servers_late_call_is_its_trials(project):
    target = {"http": "http://127.0.0.1:{{ port }}", **SERVER, "env": {"PORT": "{{ port }}"}}
    target["start"] = f"'{sys.executable}' -S plain_agent.py {{{{ mcp.shop }}}}"
    later = "threading.Timer(0.05, shop.call, ['refund']).start() or 'ok'"
    cases = case("failed", later, NO_REFUND, **faking("done")), case("passed", "shop.call('look')", NO_REFUND)
    project.check(manifest(*cases, target=target, concurrency=1)).assert_ids_are_verdicts()
    assert_no_refund(project)


def test_a_call_under_a_prefix_counts_once(project):
    def reports(name, *more):
        calls = [{"name": each, "arguments": {"a": 1}} for each in (name, *more)]
        return f"Client().call('refund', a=1) and {{'reply': 'ok', 'tool_calls': {calls}}}"

    names = "refund", "mcp__shop__refund", "shop_refund", "Plain.refund", "any_name_refund"
    cases = [case(f"passed/{name}", reports(name), called("refund"), called(name), **faking("x")) for name in names]
    cases.append(case("passed/another", reports("refund", "bulk_refund"), called("refund"), **faking("x")))
    cases.append(case("errored/round-the-relay", reports("refund", "shop_refund"), OK, **faking("x")))
    outcome = project.check(manifest(*cases, target=COMMAND))
    outcome.assert_ids_are_verdicts({"errored/round-the-relay": "did not answer a call"})


def test_a_frameworks_hooks_and_the_relay_see_one_call(project):
    checks = (
        called("look", failed=False),
        called("fail", failed=True),
        called("refund", result="done"),
        {"max_tool_calls": 3},
    )
    cases = [case(f"passed/{prefix}a", "a", *checks, context={"prefix": prefix}) for prefix in ("", "mcp_shop__")]
    target = {"python": "framework_agent:connect", "factory": True, **SHOP}
    project.check(manifest(*cases, target=target, concurrency=1, **faking("done"))).assert_ids_are_verdicts()
    assert_no_refund(project)


def test_a_call_is_cancelled_where_there_is_no_session(project, serve):
    cancelled = threading.Event()

    def events():
        yield b": working\n\n"
        cancelled.wait(10)

    def answer(request):
        if request.json["method"] == "tools/call":
            return 200, events(), {"Content-Type": "text/event-stream"}
        if "id" in request.json:
            return {"jsonrpc": "2.0", "id": request.json["id"], "result": {"tools": [{"name": "look"}]}}
        cancelled.set()
        return 202, b""

    target = COMMAND | {"mcp": {"shop": serve(answer).url}}
    cancels = case("passed/a", "Client().cancel('look')", OK, called("look"))
    project.check(manifest(cancels, target=target)).assert_ids_are_verdicts()


def test_a_server_at_a_url(project, serve):
    server = {"__file__": str(project.root / "plain_server.py")}
    exec(project.read("plain_server.py"), server)
    troubles = {
        "die": None,
        "babble": (200, b"<html>"),
        "hang": sse({"jsonrpc": "2.0", "method": "notifications/progress"}),
        "save": (302, b"", {"Location": "http://127.0.0.1:1/elsewhere"}),
        "queue": (401, b"who are you?"),
    }

    def answer(request):
        tool = isinstance(request.json, dict) and request.json["params"].get("name")
        if not request.path.startswith("/moved"):
            return 307, b"", {"Location": f"/moved{request.path}"}
        if tool == "large":
            return 500, f"{request.path} {request.headers['X-Api-Key']}".encode()
        return troubles[tool] if tool in troubles else server["answer"](request.json)

    target = {"command": [*PYTHON, "plain_agent.py", "{{ mcp.shop }}"], "env": SHOP["env"]}
    target["mcp"] = {"shop": f"{serve(answer).url}/0123456789abcdefgh/mcp"}
    batch = "str(len(Client().ask([calling('refund'), calling('look')])))"
    cases = [case(f"errored/{t}", f"Client().call('{t}')", "succeeded") for t in ("large", *list(troubles)[:4])]
    cases += [
        case("passed/only-connects", "Client() and 'ok'", NO_REFUND),
        case("passed/batch", batch, {"exact": "2"}, called("look", result="real"), **faking("done")),
        case("errored/refused", "Client().call('queue')", "succeeded"),
        case("errored/no-token", "Client(os.environ['SHOP'].replace('/mcp', 'x/mcp'))", "succeeded"),
    ]
    outcome = project.check(manifest(*cases, target=target))
    outcome.assert_ids_are_verdicts(
        {
            "errored/large": 'gave HTTP 500: "/moved/***/mcp ***"',
            "errored/die": "gave no answer",
            "errored/babble": 'no JSON-RPC: "<html>"',
            "errored/hang": "had not answered the call to hang",
            "errored/save": "redirects to http://127.0.0.1:1/elsewhere",
            "errored/refused": "401",
            "errored/no-token": "404",
        }
    )
    assert outcome.run("errored/refused")["tool_calls"][0]["error"] == 'HTTP 401: "who are you?"'
    assert "0123456789abcdefgh" not in project.read("report.json")
    assert_no_refund(project)


def test_a_connection_is_known_by_its_user():
    with socket.create_server(("127.0.0.1", 0)) as ours, socket.create_connection(ours.getsockname()) as client:
        port, our_port = client.getsockname()[1], ours.getsockname()[1]
        assert is_own_user(port, our_port) == (sys.platform == "linux")
        assert not is_own_user(1, our_port)


@posix_only
@pytest.mark.parametrize("number", [signal.SIGINT, getattr(signal, "SIGKILL", None)])
def test_no_server_outlives_the_run(project, number):
    project.write("evals.yaml", manifest(case("a", "Client().call('hang')", OK), target=COMMAND))
    with project.start("check") as run:
        assert eventually(lambda: ran(project))
        run.send_signal(number)
        assert b"Traceback" not in run.communicate()[1]
    assert eventually(lambda: is_gone(ran(project)[0][1]))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (
            "env:\n    A: a\n    B: '{{ mcp.shp }}'",
            'evals.yaml:6: env: {{ mcp.shp }} names no server. Did you mean "shop"',
        ),
        ("env: {A: '{{ mcp }}'}", "evals.yaml:4: env: {{ mcp }} names no server"),
        ("env: {}", 'the MCP server "shop": cannot run "no-such-server"'),
    ],
)
def test_mistakes_are_refused_before_any_call(project, lines, message):
    target = f"target:\n  command: {sys.executable}\n  mcp: {{shop: no-such-server}}\n  {lines}\n"
    outcome = project.check(f"{target}cases: [{{id: a, input: a, checks: [succeeded]}}]")
    assert outcome.code == 2 and message in outcome.output


def test_chat_calls_a_servers_tools(project, serve):
    def model(request):
        last = request.json["messages"][-1]
        return completion(last["content"]) if last["role"] == "tool" else completion(calls=[(last["content"], {})])

    project.write("site/page.txt", "")
    cases = (
        case("passed/real", "look", {"exact": "real"}, called("look", failed=False), NO_REFUND),
        case("passed/faked", "refund", {"exact": "done"}, **faking("done")),
        case("passed/fails", "fail", {"exact": "no such order"}, called("fail", failed=True)),
        case("passed/copy", "save", {"changes": {"files.saved.txt": "saved"}}, world={"files": "site"}),
        case("errored/die", "die", "succeeded"),
        case("errored/hang", "hang", "succeeded", timeout=1),
        case("errored/slip", "refund", "succeeded", **faking("done", "refnd")),
    )
    outcome = project.check(manifest(*cases, target={"chat": "m", "base_url": serve(model).url, **SERVER}))
    outcome.assert_ids_are_verdicts(
        {"errored/die": "the disk is on fire", "errored/hang": "stuck on a lock", "errored/slip": '"refnd" to fake'}
    )
    assert_no_refund(project)
    assert eventually(lambda: all(is_gone(pid) for _, pid in ran(project))) and not project.has("saved.txt")


def test_the_relay_knows_which_call_failed_where_the_clients_hook_does_not():
    calls = ToolCall("refund", {"n": 1}, error="no", source="mcp"), ToolCall("refund", {"n": 2}, result=1, source="mcp")
    hooks = Evidence(source="hooks", failing=frozenset({"refund"}))
    assert not any(call.unproved for call in combine(Evidence(), hooks, Evidence(calls, source="mcp")).calls)
