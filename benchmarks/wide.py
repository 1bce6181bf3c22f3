"""Every target, check, format, renderer and command, on a small and a large input. Arguments select rows by text."""

import json
import os
import ssl
import subprocess
import sys
import tempfile
from pathlib import Path

import certifi
import worlds
from measure import AGENT, CHECKS, ROOT, peak_mib, seconds, serving, write_lines, write_suite

CI_EVAL = str(Path(sys.executable).with_name("ci-eval"))
CHECK = [CI_EVAL, "check", "--json", "report.json"]
SAMPLES = ROOT / "tests/formats/samples"
ROWS = []


def row(title, *sizes):
    """The function prepares one size, and yields the command to time."""
    return lambda prepare: ROWS.append((title, sizes, prepare)) or prepare


def one_case(target, checks, **case):
    Path("evals.yaml").write_text(
        json.dumps({"target": target, "cases": [{"id": "a", "checks": checks, **(case or {"input": "q"})}]})
    )


@row("Python target, cases", 10_000, 100_000)
def python(size):
    write_suite(size)
    yield CHECK


@row("The same, with an agent that prints and records a call", 10_000, 100_000)
def noisy(size):
    write_suite(size)
    deeds = "    print(text)\n    record_tool_call('lookup', {'text': text})\n    return"
    Path("agent.py").write_text("from ci_eval import record_tool_call\n" + AGENT.replace("    return", deeds))
    yield CHECK


def busy_agent(check):
    def prepare(size):
        steps = f"def step(n):\n    return n\ndef answer(text):\n    for n in range({size} * 10**6):\n        step(n)\n"
        Path("agent.py").write_text(f"def refund():\n    pass\n{steps}    return text\n")
        one_case({"python": "agent:answer", "calls_complete": True}, [check])
        yield CHECK

    return prepare


for name, check in {"nothing": "succeeded", "one name": {"tool_not_called": "refund"}, "any tool": "no_tools"}.items():
    row(f"Watching {name}, millions of function calls", 1, 20)(busy_agent(check))


@row("draft, inputs", 100, 1000)
def draft(size):
    reply = "{'reply': 'ok', 'tool_calls': [{'name': 'refund', 'arguments': {'text': text}}]}"
    Path("agent.py").write_text(f"def answer(text):\n    return {reply}\n")
    Path("evals.yaml").write_text("target: {python: 'agent:answer'}\n")
    Path("inputs.txt").write_text("".join(f"Refund A{n}\n" for n in range(size)))
    yield [CI_EVAL, "draft", "inputs.txt"]


@row("Cases written out in YAML", 1000, 10_000)
def written_out(size):
    write_suite(0)
    checks = "".join(f"      - {json.dumps(check)}\n" for check in CHECKS)
    cases = (
        f"  - id: c{n}\n    input: Refund A{n}\n    checks:\n" + checks.replace("{{ order }}", f"A{n}")
        for n in range(size)
    )
    Path("evals.yaml").write_text("target: {python: 'agent:answer'}\ncases:\n" + "".join(cases))
    yield CHECK


@row("Command target (cat), cases", 100, 1000)
def command(size):
    write_suite(size, {"command": "cat"}, CHECKS[:2])
    yield CHECK


@row("HTTP target, cases", 100, 1000)
def http(size):
    with serving() as url:
        write_suite(size, {"http": url})
        yield CHECK


@row("HTTPS target, cases", 100, 1000)
def https(size):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem -out own.pem"
    names = "-subj /CN=own -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(f"{make} {names}".split(), check=True, capture_output=True)
    Path("trusted.pem").write_text(Path(certifi.where()).read_text() + Path("own.pem").read_text())
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("own.pem", "key.pem")
    with serving(tls=tls) as url:
        write_suite(size, {"http": url})
        yield ["env", "REQUESTS_CA_BUNDLE=trusted.pem", *CHECK]


@row("Chat target and judge, cases", 100, 1000)
def chat(size):
    message = {"role": "assistant", "content": '{"score": 1, "reason": "fine"}'}
    with serving(json.dumps({"choices": [{"message": message}]}).encode()) as url:
        model = {"chat": "m", "base_url": url}
        write_suite(size, model, [{"judge": "Is polite"}], judge=model)
        yield CHECK


@row("Recorded target with 20 tool calls and 8 tool checks, cases", 1000, 10_000)
def recorded(size):
    calls = [{"name": f"t{n}", "arguments": {"id": str(n)}} for n in range(20)]
    write_lines("runs.jsonl", ({"id": f"refund/{n + 1}", "reply": "ok", "tool_calls": calls} for n in range(size)))
    checks = [{"tool_called": "t9", "with": {"id": "9"}}, {"tool_not_called": "refund"}, {"tool_order": ["t1", "t19"]}]
    checks += [{"only_tools": [call["name"] for call in calls]}, {"max_tool_calls": 20}, "no_failed_actions"]
    checks += [{"tool_not_called": "t3", "before": "t2"}, {"exact": "3", "of": "tool_calls.3.arguments.id"}]
    write_suite(size, {"recorded": "runs.jsonl"}, checks)
    yield CHECK


@row("Slow Python calls (1 s) all at once", 8, 64)
def slow_calls(size):
    write_suite(size, concurrency=size)
    Path("agent.py").write_text(AGENT.replace("    return", "    __import__('time').sleep(1)\n    return"))
    yield CHECK


@row("Agent that takes 3 s to import and 0.1 s to answer, cases", 1, 200)
def slow_import(size):
    write_suite(size)
    Path("agent.py").write_text(
        "import time\ntime.sleep(3)\n" + AGENT.replace("    return", "    time.sleep(0.1)\n    return")
    )
    yield CHECK


@row("One conversation, turns", 200, 2000)
def conversation(size):
    Path("agent.py").write_text("def answer(text, messages):\n    return str(len(messages))\n")
    one_case({"python": "agent:answer"}, [{"not_contains": "x"}], turns=[{"input": f"Turn {n}"} for n in range(size)])
    yield CHECK


@row("One reply under eight text and JSON checks, kB", 500, 5000)
def long_reply(size):
    items = [{"name": f"é{n}", "note": "x" * 70} for n in range(size * 10)]
    write_lines("runs.jsonl", [{"id": "a", "reply": json.dumps({"items": items})}])
    checks = [{"contains": "NOTE", "ignore_case": True}, {"not_contains": "secret"}, {"not_regex": r"\d{16}"}, "json"]
    checks += [{"json_path": "items[*].name"}, {"json_schema": {"required": ["items"]}}, {"similarity": "short"}]
    one_case({"recorded": "runs.jsonl"}, [*checks, {"length": {"min": 1}}])
    yield CHECK


def one_check(check):
    def prepare(size):
        write_suite(size, checks=[check])
        Path("grade.py").write_text("def grade(run):\n    return True\n")
        yield CHECK

    return prepare


for name, check in {
    "regex with a cell in it": {"regex": r"{{ order }}\b"},
    "JSONPath": {"json_path": "$..status", "equals": "eligible"},
    "json_schema": {"json_schema": {"required": ["status"], "properties": {"text": {"pattern": "days"}}}},
    "similarity": {"similarity": "{{ question }}"},
    "python": {"python": "grade:grade"},
}.items():
    row(f"Check: {name}, cases", 1000, 10_000)(one_check(check))


def with_a_model(prepare):
    def serve(size):
        message = {"role": "assistant", "content": '{"say": "Thanks", "done": true}'}
        with serving(json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode()) as url:
            yield from prepare(size, url)

    return serve


ASKING = """import json, os, urllib.request
def answer(text):
    body = json.dumps({"input": text, "messages": [{"role": "user", "content": text}]}).encode()
    urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body).read()
    return text
"""


@row("`observe`, cases", 100, 1000)
@with_a_model
def observed(size, url):
    write_suite(size, {"python": "agent:answer", "observe": {"openai": url}}, CHECKS[:2], reuse=True)
    Path("agent.py").write_text(ASKING)
    yield CHECK


@row("`reuse`, cases", 100, 1000)
def reused(size):
    for command in observed(size):
        seconds([CI_EVAL, "check", "--as-baseline", "--json", "base.json"])
        yield [*command, "--baseline", "base.json"]


def with_a_file(size):
    for command in observed(size):
        Path("evals.yaml").write_text(Path("evals.yaml").read_text().replace("true", '{"file": "answers.json"}'))
        yield command


@row("`check --record`, cases", 100, 1000)
def record(size):
    for command in with_a_file(size):
        yield [*command, "--record", "--fresh"]


@row("`check` from a committed file, cases", 100, 1000)
def committed(size):
    for command in with_a_file(size):
        seconds([*command, "--record"])
        yield command


@row("`differences`, of 100 cases with a prompt of this many lines", 100, 1000)
@with_a_model
def differences(size, url):
    target = {"chat": "m", "base_url": url, "system_file": "prompt.txt"}
    write_suite(100, target, ["succeeded"], reuse=True, pass_rate="baseline")
    Path("prompt.txt").write_text("".join(f"Rule {n}: help with topic {n}.\n" for n in range(size)))
    seconds([CI_EVAL, "check", "--as-baseline", "--json", "base.json"])
    Path("prompt.txt").write_text(Path("prompt.txt").read_text().replace("7: help", "7: refuse"))
    yield [*CHECK, "--baseline", "base.json"]


@row("`--blame` with no trial's time, edits", 16, 160)
def blame(size):
    yield [sys.executable, ROOT / "benchmarks/blame.py", "--runs=1", f"--edits={size}"]


@row("`tools` and a fake, cases", 1000, 10_000)
def watched(size):
    checks = [{"tool_called": "refund"}]
    write_suite(
        size, {"python": "agent:answer", "tools": ["agent:refund"]}, checks, fakes={"refund": {"returns": "ok"}}
    )
    Path("agent.py").write_text("def refund(text):\n    raise SystemExit\ndef answer(text):\n    return refund(text)\n")
    yield CHECK


@row("`mcp`, trials of each case of its example", 5, 50)
def relayed(size):
    example = ROOT / "examples/mcp"
    yield [*CHECK, example, f"--repeat={size}", "--all-trials"]


@row("Check: command, cases", 100, 1000)
def command_check(size):
    write_suite(size, checks=[{"command": ["sh", "-c", "echo '{\"score\": 1}'"]}])
    yield CHECK


@row("`protocol: ai-sdk`, turns", 20, 200)
def ai_sdk(size):
    events = {"type": "text-delta", "id": "0", "delta": "ok"}, {"type": "finish"}
    with serving("".join(f"data: {json.dumps(e)}\n\n" for e in events).encode(), media_type="text/event-stream") as url:
        one_case({"http": url, "protocol": "ai-sdk"}, [{"exact": "ok"}], turns=[{"input": "Hello"}] * size)
        yield CHECK


@row("A simulated user, cases", 100, 1000)
@with_a_model
def simulated(size, url):
    write_suite(size, checks=["succeeded"], simulator={"chat": "m", "base_url": url})
    Path("evals.yaml").write_text(Path("evals.yaml").read_text().replace('"input"', '"user"'))
    yield CHECK


@row("A world with three hooks, and `changes`, cases", 1000, 10_000)
def world(size):
    hooks = {name: {"python": "hooks:hook"} for name in ("setup", "state", "teardown")}
    write_suite(size, checks=[{"changes": {}}], world=hooks)
    Path("hooks.py").write_text("def hook():\n    return {'orders': list(range(100))}\n")
    yield CHECK


def over_http(body, media_type):
    with serving(body.encode(), media_type=media_type) as url:
        one_case({"http": url}, [{"max_tool_calls": 0, "severity": "soft"}, {"status": ["completed", "error"]}])
        yield CHECK


def trace(sample):
    """The sample's messages again and again, or its calls where it has no list."""

    def prepare(size):
        value = json.loads((SAMPLES / sample).read_bytes())
        holder = value.get("message", value) if isinstance(value, dict) else {"messages": value}
        key = next(
            k
            for k in ("messages", "steps", "new_items", "automatic_function_calling_history", "tool_calls", "output")
            if k in holder
        )
        holder[key] *= size
        yield from over_http(json.dumps(holder if isinstance(value, list) else value), "application/json")

    return prepare


for sample in """openai-chat/messages_multi_turn openai-responses/builtin_and_mcp anthropic/messages_multi_turn
    gemini/sdk_automatic_function_calling bedrock-converse/messages_tool_error ollama/thinking_parallel
    langgraph/parallel_error_dumpd pydantic-ai/messages_retry_malformed openai-agents/parallel_errors
    vercel-ai/generate_text_steps""".split():  # noqa: SIM905
    row(f"Trace: {sample.partition('/')[0]}, steps", 500, 5000)(trace(sample + ".json"))


def stream(events):
    def prepare(size):
        first, delta = (f"data: {json.dumps(event)}\n\n" for event in events)
        yield from over_http(first + delta * (size * 10**6 // len(delta)), "text/event-stream")

    return prepare


for name, events in {
    "openai-chat": [{"choices": [{"index": 0, "delta": {"content": "word "}}]}] * 2,
    "openai-responses": [{"type": "response.output_text.delta", "output_index": 0, "delta": "word "}] * 2,
    "gemini": [{"candidates": [{"content": {"parts": [{"text": "word "}]}}]}] * 2,
    "vercel-ai": [{"type": "text-delta", "id": "0", "delta": "word "}] * 2,
    "anthropic": [
        {"type": "message_start", "message": {}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text"}},
    ],
}.items():
    row(f"Stream: {name}, MB", 1, 10)(stream(events))


def after_a_run(*command):
    def prepare(size):
        write_suite(size, checks=[*CHECKS, {"regex": "[1-9]:", "severity": "soft"}], pass_rate="baseline")
        seconds([CI_EVAL, "check", "--as-baseline", "--json", "base.json"])
        os.environ["GITHUB_STEP_SUMMARY"] = "summary.md"
        yield [CI_EVAL, *command]

    return prepare


for words in (
    "--as-baseline --json a.json",
    "--baseline base.json --json a.json",
    "--replay base.json",
    "--junit a.xml",
    "--markdown a.md",
    "--html a.html",
    "-v",
    "--list",
):
    row(f"`check {words.split()[0]}`, cases", 1000, 10_000)(after_a_run("check", *words.split()))
row("`publish`, cases of 4 trials", 1000, 10_000)(after_a_run("publish", "base.json"))
row("`compare`, cases of 4 trials", 1000, 10_000)(after_a_run("compare", "base.json", "base.json"))


@row("The Action's step, without its install, cases", 1, 10_000)
def action(size):
    write_suite(size)
    inputs = "INPUT_COMMENT=false", "INPUT_BASELINE=none", "GITHUB_STEP_SUMMARY=summary.md", "RUNNER_TEMP=."
    yield ["/usr/bin/env", f"VIRTUAL_ENV={sys.prefix}", *inputs, CI_EVAL, "action"]


@row("`evaluate`, calls", 1, 10_000)
def api(size):
    checks = json.dumps(CHECKS).replace("{{ order }}", "A1")
    code = f"from ci_eval import evaluate\n{AGENT}\n"
    code += f"for _ in range({size}): evaluate(answer, 'A1', {checks}).assert_passes()"
    yield [sys.executable, "-c", code]


@row("One trial with a large state, MB", 3, 30)
def large_state(size):
    worlds.write_state(size)
    Path("agent.py").write_text(worlds.AGENT)
    changes = [{"changes": {"orders.0.edits": 1}}]
    one_case({"python": "agent:answer"}, changes, input="q", world={"state": {"python": "agent:state"}})
    yield CHECK


@row("`init`", 1)
def init(size):
    yield [CI_EVAL, "init"]


@row("`schema`", 1)
def schema(size):
    yield [CI_EVAL, "schema"]


if __name__ == "__main__":
    print("| Input | Small | Large |\n|---|---|---|")
    for title, sizes, prepare in ROWS:
        if sys.argv[1:] and not any(word in title for word in sys.argv[1:]):
            continue
        cells = []
        for size in sizes:
            with tempfile.TemporaryDirectory() as folder:
                os.chdir(folder)
                for timed in prepare(size):
                    memory = f", {peak_mib(timed):,.0f} MiB" if title.startswith("Python") else ""
                    cells.append(f"{size:,}: {min(seconds(timed) for _ in range(2)):.2f} s{memory}")
                os.chdir(ROOT)
        print(f"| {title} | {' | '.join([*cells, ''][:2])} |", flush=True)
