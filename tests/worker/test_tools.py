import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.project import case, clean_environment, manifest, program
from support.server import completion

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the agent forks")

TOOLS = ["shop", "shop:Bank", "shop.py:LockTool._run", "colorsys:rgb_to_hls"]
TARGET = {"python": "app:answer", "tools": TOOLS}
NO_REFUND = {"tool_not_called": "refund"}
GUARD = {**NO_REFUND, "before": "verify"}
FAKE = {"refund": {"returns": "faked"}}
HERE = [
    "refund('a')",
    "TABLE['refund'](who='a')",
    "finish(threading.Thread(target=refund, args='a'))",
    "threading.Timer(0.02, refund, 'a').start()",
    "ThreadPoolExecutor().submit(refund, 'a').result()",
    "asyncio.run(asyncio.to_thread(refund, 'a'))",
    "record_tool_call('refund', {'who': 'a'}, refund('a'))",
    """listed('refund', '{"who": "a", "amount": "5"}', refund('a'))""",
    "runpy.run_path('shop.py')['refund']('a')",
    "copy('shop.py')['refund']('a')",
    "copy()['refund']('a')",
    "by_value(refund)('a')",
    """listed('pay_back', '{"who": "a"}', refund('a'))""",
]
IN_A_CHILD = [
    "pool.submit(refund, 'a').result()",
    "finish(multiprocessing.get_context('spawn').Process(target=refund, args='a'))",
    """program("shop.refund('a')", env={"PYTHONPATH": "."})""",
    "python('shop.py')",
    "os.spawnve(os.P_WAIT, sys.executable, [sys.executable, 'shop.py'], {})",
    "os.waitpid(os.posix_spawn(sys.executable, [sys.executable, 'shop.py'], {}), 0)",
    """program("shop.refund('a')")""",
]


@pytest.fixture
def project(project):
    for name, source in ("app.py", "tools_agent.py"), ("shop.py", "tools_shop.py"):
        project.write(name, Path(__file__).with_name(source).read_bytes())
    return project


def real_runs(project):
    log = project.root / "ran.log"
    return log.read_text().split() if log.exists() else []


def once(name, arguments, **more):
    return {"tool_called": name, "with": arguments, "times": 1, "failed": False, **more}


@pytest.mark.parametrize("version", ["3.9", None, "3.14"])
def test_every_call_is_seen_once(project, version):
    paid = once("refund", {"who": "a", "amount": 5}, result="real"), {"tool_called": "*", "with": {"who": "a"}}
    made = once("upper", {"text": "a"}), once("lower", {"text": "b"})
    shapes = {"a": 1, "b": 2, "rest": [3], "c": 0, "d": 4, "e": 5}
    cases = [
        case("passed/not at import", "1", {"tool_not_called": ["refund", "warm", "send_mail"]}),
        *(case(f"passed/{number}", code, *paid) for number, code in enumerate(HERE + IN_A_CHILD)),
        case("errored/not covered", "1", {"tool_not_called": "basename"}),
        case("errored/cached", "1", {"tool_not_called": "settings"}),
        case("errored/under another name", "HANDLERS['cancel_order']('x')", {"tool_not_called": "cancel_order"}),
        case("errored/a slip in an argument", "refund('a')", {**NO_REFUND, "with": {"amuont": 5}}),
        case(
            "failed/another tool with a result like its own",
            """listed('lookup', '{"who": "a"}', refund('a') + ' estate')""",
            {"only_tools": "lookup"},
        ),
        case("passed/guarded", "verify('a'), pool.submit(refund, 'a').result()", GUARD),
        case("failed/guarded too late", "refund('a'), pool.submit(verify, 'a').result()", GUARD),
        case(
            "errored/order unknown",
            "listed('login', '{}', 'ok') * bool(refund('a'))",
            {**NO_REFUND, "before": "login"},
        ),
        case(
            "passed/raised",
            "ThreadPoolExecutor().submit(verify, 'eve').exception()",
            {"tool_called": "verify", "failed": True},
        ),
        case("passed/shapes", "shop.shapes(1, 2, 3, c=0, e=5)", once("shapes", shapes, exact_arguments=True)),
        case("passed/async", "asyncio.run(shop.fetch(2))", once("fetch", {"key": 2}, result=4), {"exact": "4"}),
        case("passed/generator", "list(shop.rows(2))", once("rows", {"count": 2}, result=[0, 1])),
        case("passed/async generator", "asyncio.run(collect(shop.pages(2)))", once("pages", {}, result=[0, 1])),
        case("passed/hidden", "shop.hidden(1)", once("hidden", {"key": 1})),
        case("passed/two names", "shop.mail.func('x')", once("mail", {"to": "x"}), once("send_mail", {})),
        case("passed/method", "shop.Bank().pay(1)", once("pay", {"amount": 1}, exact_arguments=True, result=2)),
        case("passed/static", "shop.Bank.rate('EUR')", once("rate", {"currency": "EUR"})),
        case("passed/class method", "asyncio.run(shop.Bank.open('x'))", once("open", {"name": "x"}, result="Bank")),
        case("passed/a class", "shop.LockTool()._run(1)", once("lock_card", {"card": 1})),
        case(
            "passed/a library's",
            "program('import colorsys; colorsys.rgb_to_hls(1, 0, 0)')",
            once("rgb_to_hls", {"r": 1}),
        ),
        case("passed/closures", "shop.upper('a')", once("upper", {}, result="Ua"), {"tool_not_called": "lower"}),
        case("passed/closures in a child", """program("shop.upper('a'), shop.lower('b')")""", *made),
        case("passed/dispatched", "shop.notify('a')", once("notify", {"who": "a"})),
        case("passed/unchanged", "is_unchanged()", {"exact": "[0, 1, 2]"}, {"tool_called": "echo", "times": 7}),
        case("passed/huge", "len(shop.shapes('x' * 10**8, c=1)[0])", once("shapes", {"c": 1}), {"exact": "100000000"}),
        case("errored/huge", "shop.echo([0] * 10**6)", {"tool_not_called": "echo", "with": {"value": [1]}}),
        case("passed/reloaded", "importlib.reload(shop).refund('a'), is_unchanged()", *paid),
        case("passed/closures, reloaded", "importlib.reload(shop).upper('a'), shop.lower('b')", *made),
    ]
    target = TARGET | {"interpreter": program(f"python{version}") if version else sys.executable}
    project.check(manifest(*cases, target=target, concurrency=1)).assert_ids_are_verdicts()


@pytest.mark.parametrize(("version", "fork"), [("3.9", True), (None, False), ("3.14", True)])
def test_a_faked_tool_never_runs(project, version, fork):
    def faking(name, **rule):
        return {"fakes": {name: rule}}

    stopped = "try: HANDLERS['cancel_order']('x')\nexcept Exception: pass"
    cases = [
        *(
            case(
                f"passed/{n}",
                code,
                once("refund", {"who": "a"}, result=f"fake {n}"),
                **faking("refund", returns=f"fake {n}"),
            )
            for n, code in enumerate(HERE)
        ),
        *(case(f"errored/child {n}", code, "succeeded", fakes=FAKE) for n, code in enumerate(IN_A_CHILD)),
        case("passed/other name", "shop.mail.func('x')", {"exact": "1"}, **faking("send_mail", returns=1)),
        case("passed/async", "asyncio.run(shop.fetch(2))", {"exact": "1"}, **faking("fetch", returns=1)),
        case(
            "passed/items",
            "asyncio.run(collect(shop.pages(9)))",
            {"exact": "[1, 2]"},
            **faking("pages", returns=[1, 2]),
        ),
        case(
            "passed/raises",
            "str(ThreadPoolExecutor().submit(refund, 'a').exception())",
            {"exact": "'busy'"},
            **faking("refund", raises="busy"),
        ),
        case("errored/not in tools", f"exec({stopped!r})", "succeeded", **faking("cancel_order", returns=1)),
        case("passed/dispatched", "shop.notify('a')", {"exact": "1"}, **faking("notify", returns=1)),
        case("errored/unanswered", "listed('refund', '{}', 'done elsewhere')", "succeeded", fakes=FAKE),
    ]
    target = TARGET | {"interpreter": program(f"python{version}") if version else sys.executable, "fork": fork}
    causes = {f"errored/child {n}": "cannot answer in a child process" for n in range(len(IN_A_CHILD))}
    causes |= {
        "errored/not in tools": "`tools`",
        "errored/unanswered": "did not answer",
    }
    project.check(manifest(*cases, target=target, concurrency=2)).assert_ids_are_verdicts(causes)
    assert real_runs(project) == []


@pytest.mark.parametrize("tools", [{"tools": ["shop"]}, {}])
def test_a_faked_tool_is_stopped_at_import(project, tools):
    project.write("eager.py", "import shop\nfrom app import answer\nshop.refund('a')\n")
    outcome = project.check(
        manifest(case("a", "1", "succeeded", fakes=FAKE), target={"python": "eager:answer", **tools})
    )
    assert outcome.code == 2 and "refund has a fake, and was called as the agent was imported" in outcome.output
    assert real_runs(project) == []


WITH_A_HELPER = """
import subprocess, sys
SERVE = "import shop\\nwhile True: print(flush=True); shop.refund(input())"
helper = subprocess.Popen([sys.executable, "-c", SERVE], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
helper.stdout.readline()

def answer(who):
    print(who, file=helper.stdin, flush=True)
    return helper.stdout.readline() and "done"
"""


def test_a_program_that_was_started_at_import_is_watched(project):
    project.write("helped.py", WITH_A_HELPER)
    cases = case("passed/seen", "a", once("refund", {"who": "a"})), case("errored/faked", "b", "succeeded", fakes=FAKE)
    outcome = project.check(manifest(*cases, target={"python": "helped:answer", "tools": ["shop"]}, concurrency=1))
    outcome.assert_ids_are_verdicts({"errored/faked": "cannot answer in a child process"})
    assert real_runs(project) == ["a"]
    project.write("helped.py", WITH_A_HELPER.replace("sys.executable,", "sys.executable, '-E',"))
    unseen = manifest(case("errored/unseen", "a", NO_REFUND), target={"python": "helped:answer", "tools": ["shop"]})
    project.check(unseen).assert_ids_are_verdicts({"errored/unseen": "without -I, -E or -S"})


def test_a_python_that_cannot_be_watched_proves_nothing(project):
    line = "f'PYTHONPATH=. {sys.executable} -c pass'"
    cases = [
        case("errored/flag", "python('-E', '-c', 'import shop; shop.refund(1)')", NO_REFUND),
        case("errored/line", f"subprocess.run({line}, shell=True).returncode", NO_REFUND),
        case("errored/system", f"__import__('os').system({line})", NO_REFUND),
        case("passed/no python", "subprocess.run('echo python -I', shell=True).returncode", NO_REFUND),
        case("errored/script", "subprocess.run(['./own_path'], cwd='bin').returncode", NO_REFUND),
        case("errored/first line", "subprocess.run('bin/own_flag').returncode", NO_REFUND),
        case("failed/script", "subprocess.run(['sh', 'bin/plain']).returncode", NO_REFUND),
        case("errored/exec", "os.spawnl(os.P_WAIT, sys.executable, sys.executable, '-E', 'shop.py')", NO_REFUND),
        case("errored/faked", "python('-E', 'shop.py')", "succeeded", fakes=FAKE),
    ]
    scripts = {
        "own_path": f"#!/bin/sh\nexport PYTHONPATH=..\n{sys.executable} -m shop\n",
        "own_flag": f"#!{sys.executable} -I\nimport runpy\nrunpy.run_path('shop.py', run_name='__main__')\n",
        "plain": f"{sys.executable} shop.py\n",
    }
    for name, text in scripts.items():
        project.write(f"bin/{name}", text).chmod(0o700)
    outcome = project.check(manifest(*cases, target=TARGET, concurrency=1))
    causes = {id: "without -I, -E or -S" for id in outcome.cases if id.startswith("errored")}
    outcome.assert_ids_are_verdicts(causes)


def test_hooks_and_checks_use_the_real_tools_unseen_in_a_folder(project):
    world = {"files": ".", "setup": {"python": "app:seed"}}
    cases = [
        case("passed/faked", "refund('a')", once("refund", {}, result="faked"), {"python": "app:check"}, fakes=FAKE),
        case("passed/none", "1", NO_REFUND),
        case("failed/real", "refund('a')", NO_REFUND),
        case("failed/in a program", IN_A_CHILD[-1], NO_REFUND),
        case("failed/in a script", "python('shop.py')", NO_REFUND),
        case("failed/made by a factory", "shop.upper('a')", {"tool_not_called": "upper"}),
    ]
    project.check(manifest(*cases, target=TARGET, world=world)).assert_ids_are_verdicts()


def test_a_tool_that_a_hook_has_mocked_proves_nothing(project):
    calls = {"refund": "refund('a')", "pay": "shop.Bank().pay(1)", "echo": "shop.echo(1)"}
    mocked = {"world": {"setup": {"python": "app:mocked"}}}
    cases = [
        *(case(f"errored/{name}", code, {"tool_not_called": name}, **mocked) for name, code in calls.items()),
        case("passed/another tool", "refund('a')", {"tool_not_called": "verify"}, **mocked),
        case("passed/restored", "1", {"tool_not_called": list(calls)}),
    ]
    outcome = project.check(manifest(*cases, target=TARGET, concurrency=1))
    outcome.assert_ids_are_verdicts({f"errored/{name}": "a mock or a stub" for name in calls})


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("shop:refnud", 'Did you mean "refund"?'),
        ("shpo", "No module named 'shpo'"),
        ("shop:LOG", "no function written in Python"),
        ("shop:settings", "it is cached"),
        ("app:answer", "the agent itself"),
        ("shop/", "expected package.module"),
    ],
)
def test_a_wrong_name_is_refused_with_its_line(project, name, cause):
    target = f"target:\n  python: app:answer\n  tools:\n    - shop\n    - {name}\n"
    outcome = project.check(target + "cases:\n  - {id: a, input: refund('a'), checks: [succeeded]}\n")
    assert outcome.code == 2 and "evals.yaml:5: tools: " in outcome.stdout and cause in outcome.stdout
    assert real_runs(project) == []


IN_PROCESS = """
import asyncio, json, app, shop
from ci_eval import aevaluate, evaluate
NONE, FAKE = [{"tool_not_called": "refund"}], {"refund": {"returns": "faked"}}

async def together():
    async def agent(who):
        await asyncio.sleep(0)
        return shop.refund(who)
    def one(who):
        checks = [{"exact": who}, {"tool_called": "refund", "times": 1}, {"tool_called": "*", "with": {"who": who}}]
        return aevaluate(agent, who, checks, tools=[shop.refund], fakes={"refund": {"returns": who}})
    return all(await asyncio.gather(*map(one, "abcd")))

print(json.dumps([
    evaluate(app.answer, "1", NONE, tools=[shop]).verdict,
    evaluate(app.answer, "refund('a')", NONE, tools=["shop:refund"], fakes=FAKE).verdict,
    evaluate(app.answer, '''program("shop.refund('child')")''', NONE, tools=[shop]).verdict,
    evaluate(app.answer, "pool.submit(refund, 'fork').result()", NONE, tools=[shop]).verdict,
    evaluate(app.answer, "refund('unwatched')", NONE, calls_complete=True).verdict,
    asyncio.run(together()),
    shop.refund("outside"),
]))
"""


def test_in_the_callers_process(project):
    printed = subprocess.check_output([sys.executable, "-c", IN_PROCESS], cwd=project.root, env=clean_environment())
    assert json.loads(printed) == ["passed", "failed", "failed", "failed", "errored", True, "real"]
    assert real_runs(project) == ["child", "fork", "unwatched", "outside"]


FRAMEWORKS = """
import json
import agents, openai, pydantic_ai
from langchain.agents import create_agent
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from shop import _ran

@tool("pay")
def chain_refund(order: int, note: str = "none") -> str:
    "Pays."
    return _ran("chain") or "real"

@agents.function_tool(name_override="pay")
async def sdk_refund(context: agents.RunContextWrapper, order: int, note: str = "none") -> str:
    return _ran("sdk") or "real"

def typed_refund(context: pydantic_ai.RunContext, order: int, note: str = "none") -> str:
    return _ran("typed") or "real"

def by_hand(order, note="none"):
    return _ran("hand") or "real"

def loop(run, name="pay"):
    messages, tools = [{"role": "user", "content": "Pay."}], [{"type": "function", "function": {"name": name}}]
    ask = openai.chat.completions.create
    while (said := ask(model="m", messages=messages, tools=tools).choices[0].message).tool_calls:
        result = run(json.loads(said.tool_calls[0].function.arguments))
        messages += [said, {"role": "tool", "tool_call_id": said.tool_calls[0].id, "content": result}]
    return said.content

async def answer(way):
    if way == "chain":
        return create_agent(ChatOpenAI(model="m"), [chain_refund]).invoke({"messages": ["Pay."]})
    if way == "sdk":
        agents.set_tracing_disabled(True), agents.set_default_openai_api("chat_completions")
        return await agents.Runner.run(agents.Agent("a", tools=[sdk_refund]), "Pay.")
    if way == "typed":
        return await pydantic_ai.Agent("openai-chat:m", tools=[pydantic_ai.Tool(typed_refund, name="pay")]).run("Pay.")
    if way == "wire":
        return loop(by_hand, way)
    if way == "round":
        return chain_refund.func(1)
    return loop(chain_refund.invoke if way == "invoked" else lambda arguments: by_hand(int(arguments["order"])))
"""


def paying(request):
    is_answered = request.json["messages"][-1]["role"] == "tool"
    return completion("Done.") if is_answered else completion(calls=[("pay", {"order": "7"})])


def test_a_call_that_hooks_traffic_and_its_function_show_counts_once(project, serve):
    project.write("ways.py", FRAMEWORKS)
    one, ways = {"tool_called": "*", "times": 1}, ["chain", "sdk", "typed", "invoked"]
    fakes = {"pay": {"returns": "faked"}}
    cases = [
        *(case(f"passed/{way}", way, one, once("pay", {}, result="real")) for way in [*ways, "hand"]),
        *(case(f"passed/faked {way}", way, one, once("pay", {}, result="faked"), fakes=fakes) for way in ways),
        case("passed/faked round", "round", once("pay", {"order": 1}, result="faked"), fakes=fakes),
        case(
            "passed/by its function",
            "typed",
            one,
            once("typed_refund", {}, result="faked"),
            fakes={"typed_refund": fakes["pay"]},
        ),
    ]
    env = {"OPENAI_BASE_URL": serve(paying).url, "OPENAI_API_KEY": "key"}
    target = {
        "python": "ways:answer",
        "tools": ["ways:chain_refund", "ways:sdk_refund", "ways:typed_refund", "ways:by_hand"],
        "observe": True,
        "env": env,
    }
    project.check(manifest(*cases, target=target, concurrency=1)).assert_ids_are_verdicts()
    assert real_runs(project) == ["chain", "sdk", "typed", "chain", "hand"]


def test_with_no_tools_key_a_framework_answers_or_the_model_is_not_asked(project, serve):
    project.write("ways.py", FRAMEWORKS)
    model, fakes = serve(paying), {"pay": {"returns": "faked"}}
    ways = "chain", "sdk", "typed", "invoked"
    cases = [
        *(case(f"passed/{way}", way, {"tool_called": "pay", "result": "faked"}, fakes=fakes) for way in ways),
        case("errored/round", "round", "succeeded", fakes=fakes),
        case("errored/offered", "wire", "succeeded", fakes={"wire": fakes["pay"]}),
    ]
    target = {"python": "ways:answer", "observe": True, "env": {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "key"}}
    causes = {"errored/round": "so it was stopped", "errored/offered": "The model was not asked"}
    project.check(manifest(*cases, target=target, concurrency=1)).assert_ids_are_verdicts(causes)
    assert (real_runs(project), len(model.requests)) == ([], 2 * len(ways))


@pytest.mark.parametrize(
    ("call", "check", "target", "code"),
    [
        ("refund, 'a'", NO_REFUND, TARGET, 1),
        ("refund, 'a'", NO_REFUND, {"python": "app:answer", "calls_complete": True}, 1),
        ("record_tool_call, 'refund'", NO_REFUND, TARGET, 1),
        ("refund, 'a'", {**NO_REFUND, "severity": "soft"}, TARGET, 0),
        ("refund, 'a'", {**NO_REFUND, "with": {"who": "a"}}, TARGET, 1),
        ("refund, 'a'", {**NO_REFUND, "with": {"who": "b"}}, TARGET, 0),
        ("refund, 'a'", {"only_tools": "verify"}, {**TARGET, "calls_complete": True}, 1),
        ("refund, 'a'", {"only_tools": "refund"}, {**TARGET, "calls_complete": True}, 0),
        ("refund, 'a'", {"max_tool_calls": 3}, {**TARGET, "calls_complete": True}, 0),
        ("record_tool_call, 'refund', {'who': cycle}", {**NO_REFUND, "with": {"who": "b"}}, TARGET, 1),
        # More than the worker's pipe holds comes before the call.
        ("lambda: (os.environ.update(A='a' * 99_000), refund('a'))", NO_REFUND, TARGET, 1),
    ],
)
def test_a_forbidden_call_as_the_agent_exits_is_no_pass(project, call, check, target, code):
    cases = (case(id, f"bool(__import__('atexit').register({call}))", check, "succeeded") for id in "ab")
    outcome = project.check(manifest(*cases, target=target))
    assert (outcome.code, "called refund after its last turn" in outcome.stdout) == (code, bool(code))


def test_a_call_as_the_agent_exits_outlives_a_cap_and_a_replay(project):
    late = case("a", "bool(__import__('atexit').register(refund, 'a'))", NO_REFUND)
    suite = manifest(late, case("b", "'ok'", NO_REFUND), target=TARGET, concurrency=1)
    assert project.check(suite, "--max-calls=1").code == 2
    resumed = project.check(suite, "--resume")
    assert (resumed.code, resumed.report["unchecked_calls"]) == (1, ["refund"])
    assert project.check(suite, "--replay", "report.json", report="again.json").code == 1
    late["checks"] = suite["cases"][1]["checks"] = [{"tool_not_called": "verify"}]
    assert project.check(suite, "--replay", "report.json", report="again.json").code == 0


@pytest.mark.parametrize(("function", "code"), [("heartbeat", 0), ("refund", 1)])
def test_a_function_that_runs_between_trials_is_a_call_only_if_it_is_on_offer(project, function, code):
    project.write(
        "busy.py",
        f"""
        import threading

        def {function}(): ...
        def verify(): ...

        def setup():
            wake.set(), done.wait(), done.clear()

        def beat():
            while wake.wait():
                wake.clear(), {function}(), done.set()

        def answer(input):
            offer = [{{"type": "function", "function": {{"name": "refund"}}}}]
            return {{"tools": offer, "messages": [{{"role": "assistant", "content": "ok"}}]}}

        wake, done = threading.Event(), threading.Event()
        threading.Thread(target=beat, daemon=True).start()
        """,
    )
    cases = (case(id, "", {"only_tools": "verify"}, world={"setup": {"python": "busy:setup"}}) for id in "ab")
    suite = manifest(*cases, target={"python": "busy:answer", "calls_complete": True}, concurrency=1)
    assert project.check(suite).code == code


def test_a_signal_handler_may_set_a_variable_and_a_daemon_may_keep_the_pipe(project):
    project.write(
        "odd.py",
        """
        import ctypes, os, signal

        libc = ctypes.PyDLL(None)
        if not libc.fork():
            libc.setsid()
            for _ in range(600):
                os.path.exists("stop") and libc._exit(0)
                libc.usleep(50_000)
            open("gave up", "w")
            libc._exit(0)

        def answer(input):
            signal.signal(signal.SIGALRM, lambda *_: os.environ.update(TICK="1"))
            signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
            for _ in range(5000):
                os.environ["STEP"] = "1"
            signal.setitimer(signal.ITIMER_REAL, 0)
            return "ok"
        """,
    )
    outcome = project.check(manifest(case("a", "", "succeeded"), target={"python": "odd:answer"}))
    project.write("stop", "")
    assert (outcome.code, (project.root / "gave up").exists()) == (0, False)
