import sys

from support.project import OK, case, eventually, is_gone, manifest, posix_only

RUN = {"command": [sys.executable, "-c", "import os, sys, agent; exec(sys.stdin.buffer.read())"]}
LOG = "open(os.environ['CI_EVAL_TOOL_LOG'], 'a').write"


def test_responses_and_the_tool_log(project):
    outcome = project.check(
        manifest(
            case("passed/text", "sys.stdout.buffer.write('→ $(x)\\n'.encode())", {"ends_with": "→ $(x)"}),
            case("passed/structured", """print('{"days": 30}')""", {"json_path": "days", "equals": 30}),
            case("failed/logged", f"""{LOG}('{{"name": "refund"}}\\n'); print('ok')""", "no_tools"),
            case("failed/recorded", "agent.record_on_thread('refund'); print('ok')", "no_tools"),
            case("errored/half-a-line", f"""{LOG}('{{"name": "ref'); print('ok')""", "no_tools"),
            case("errored/cut-json", """print('{"reply": "a", "tool_calls": [{"na')""", "no_tools"),
            case("errored/exit", "print('ok'); sys.exit('out of cheese')", OK),
            case("errored/long-stack", r"sys.exit('Error: no order' + '\n    at f (a.js:1)' * 500)", OK),
            target=RUN | {"calls_complete": True},
        )
    )
    outcome.assert_ids_are_verdicts({"errored/half-a-line": "tool log is not JSON", "errored/cut-json": "cut short"})
    assert outcome.run("errored/exit")["error"] == "The command exited with code 1: out of cheese"
    crashed = outcome.run("errored/long-stack")
    assert (crashed["error"], len(crashed["log"])) == ("The command exited with code 1: Error: no order", 2001)


@posix_only
def test_hang_and_endless_output(project, clock):
    cases = case("errored/hang", "agent.hang()", OK), case("errored/flood", "while 1: print('y' * 9999)", OK)
    outcome = project.check(manifest(*cases, target=RUN, concurrency=1))
    assert "timed out" in outcome.run("errored/hang")["error"] and "32 MiB" in outcome.run("errored/flood")["error"]
    assert eventually(lambda: all(map(is_gone, project.read("pids").split())))


def test_conversation_on_stdin(project):
    code = "import json, sys; e = json.load(sys.stdin); print(len(e['messages']), e['input'], e['context'])"
    talk = {"id": "passed", "context": 7, "turns": [{"input": "a"}, {"input": "b"}], "checks": [{"exact": "3 b 7"}]}
    project.check(
        manifest(talk, target={"command": [sys.executable, "-c", code], "stdin": "json"})
    ).assert_ids_are_verdicts()


def test_program_that_is_missing_or_needs_a_shell(project):
    for command, cause in ("no-such-program", "not on PATH"), ("cat | wc", "no shell"), ("cat 'a", "quotation"):
        outcome = project.check(manifest(case("a", "x", OK), target={"command": command}))
        assert outcome.code == 2 and cause in outcome.output


def test_what_was_printed_before_a_crash_counts(project):
    cases = [
        case("a", "print('A guarantee'); sys.exit(3)", {"not_contains": "guarantee"}),
        case("b", "print('Fine'); sys.exit(3)", {"not_contains": "guarantee"}),
    ]
    outcome = project.check(manifest(*cases, target=RUN))
    assert [outcome.cases[id]["trials"][0]["checks"][0].get("always") for id in "ab"] == [True, None]


def test_utf8_in_any_locale(project):
    command = [sys.executable, "-c", "import sys; print(len(sys.stdin.read()), '\\u2713')"]
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": None}
    outcome = project.check(manifest(case("é", "naïve", {"exact": "5 ✓"}), target={"command": command}), env=ascii_only)
    assert outcome.code == 0 and "✓ é" in outcome.stdout


@posix_only
def test_a_program_beside_the_manifest_in_the_working_directory(project):
    project.write("answer", "#!/bin/sh\necho ok\n").chmod(0o755)
    project.check(manifest(case("passed", "x", OK), target={"command": "./answer"})).assert_ids_are_verdicts()
