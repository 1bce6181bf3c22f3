"""What a `command` check's program prints, and the verdict that follows."""

import json
import re
import sys
from types import SimpleNamespace

import pytest
from support.project import ROOT, case, manifest, program

from ci_eval.checks.base import Ran
from ci_eval.checks.known import DEFINITION
from ci_eval.errors import CannotTell
from ci_eval.model.record import TrialRecord

PASSED = [
    "",
    "3 passed in 0.1s\n",
    "12",
    "Score: 87",
    '{"success": false, "error": "no such order"}\nOK',
    '{"success": true, "wasInterrupted": false}',
    '{"Score": 1, "Message": ""}',
    '{"numPassedTests": 3, "pass": 3}',
    'new game: {"score": 12, "player": "a"}\nOK',
    "console.log\n{ message: 'hello' }\n{'a': 1}\nTests: 3 passed",
    '{"reply": "{\\"score\\": 0}", "arguments": {"score": 0}}',
    "{'debug': 1}\n" * 50_000 + '{"score": 1}',
    '{"score": 1}',
    '\ufeff{"score": true, "message": "Fine."}\r\n',
    'Checking.\n{\n  "score": 1\n}\nDone.',
]
FAILED = [
    '{"Score":0,"Message":"Too long."}',
    '{"score": 0}',
    '{"score": 0.99, "details": [1]}',
    '{"words": 9, "score": false}',
    'Checking.\n{"words": 9, "score": 0}',
    '{"words": 9, "score": 0}\nDone.',
    'Checking.\n{\n  "words": 9,\n  "score": 0\n}\nDone.',
    '{"details": {"a": 1}, "score": 0}',
    'Result: {"score": 0}',
    '{"score": 0}\nIt said {"score": 1}\n{"score": 1}',
    '{"score": 0}'.encode("utf-16").decode(errors="replace"),
]
UNKNOWN = [
    *("false", "\x1b[33mfalse\x1b[39m", "False", "Checking.\n0", "0.5", "0.0", "undefined", "Promise { false }", "{}"),
    *('{"score": "1"}', '{"score": 7}', '{"score": null}', '{"score": NaN}', '{"score": 0, "score": 1}'),
    *('{"message": "Too long."}', '{"pass": false}', '{"pass": false, "score": 1}', '{"score": 1, "mess'),
    *("{ score: 0, message: 'No.' }", "{'score': 0}", "{ words: 9, score: 0 }", '[{"score": 0}, {"score": 7}]'),
    "{ details: { a: 1 }, score: 0 }",
    *('{"passed": false}', 'Checking.\n{\n "reason": "x",\n "Success": false\n}', '{"result": {"score": 0}}'),
    *("{:score=>0}", "score: 0.4", "SCORE=0", json.dumps('{"score": 0}'), '{"score": 1, "Score": 0}'),
    '{"score": ' * 5000,
]


def verdict(*outputs, log="", **options):
    graders = SimpleNamespace(run_command=lambda words, record: Ran(None, outputs, [log]))
    try:
        return DEFINITION.read({"command": "check", **options}).evaluate(TrialRecord(), graders).passed
    except CannotTell:
        return None


@pytest.mark.parametrize(
    ("outputs", "expected"), [(PASSED, True), (FAILED, False), (UNKNOWN, None)], ids=["passed", "failed", "unknown"]
)
def test_output(outputs, expected):
    assert [output[:80] for output in outputs if verdict(output) is not expected] == []


def test_a_failing_score_on_stderr_is_an_error_and_a_log_is_not():
    scores = '{"score": 0}', 'Checking.\n{"score": 0.5, "message": "No."}\nDone.', '{"words": 9, "score": 0}'
    scores += "{ score: 0, message: 'No.' }", "{'score': 0}", '{"pass": false}', "score=0"
    assert [log for log in scores if verdict("OK", log=log) is not None] == []
    logs = '{"score": 1}', "0", "None", '{"level": "info", "score": 0}', "Pass 0 of 3 done", '{"message": "Started."}'
    logs += 'Ranking.\n{"page": "a", "score": 0.3}', "{ page: 'a', score: 0.3 }", '{"ok": false}'
    assert [log for log in logs if verdict("OK", log=log) is not True] == []
    assert verdict('{"score": 1}', log='{"score": 0}') is True


def test_a_threshold_needs_a_score_from_each_run():
    assert verdict('{"score": 0.5}', at_least=0.5) is True
    assert verdict('{"score": 1}', '{"score": 0.4}', at_least=0.5) is False
    assert verdict("OK", at_least=1) is verdict('{"score": 1}', "", at_least=1) is None


def test_a_real_program_gets_the_record(project):
    def check(code):
        return {"command": [sys.executable, "-Ic", f"import json, sys; {code}"]}

    echo = check("print(json.dumps({'score': 0, 'message': json.load(sys.stdin.buffer)['reply'][:2]}))")
    outcome = project.check(
        manifest(
            case("failed/score", "空" * 100_000, echo),
            case("failed/exit", "x", check(f"print({json.dumps({'score': 1})!r}); sys.exit(1)")),
            case("errored/stderr", "x", check("json.dump({'score': 0, 'message': 'x' * 3000}, sys.stderr)")),
            case("errored/huge", "x", check("print(' ' * 2**25)")),
        )
    )
    outcome.assert_ids_are_verdicts({"errored/huge": "more than the limit"})
    assert outcome.cases["failed/score"]["trials"][0]["checks"][0]["message"] == "空空"


def test_the_manuals_scripts(project):
    node = program("node")
    for page in "writing", "migrating":
        text = next(ROOT.glob(f"docs/*/{page}.md")).read_text(encoding="utf-8")
        project.write(*re.search(r"(?ms)^```js\n// (\S+)\n(.*?)^```", text).groups())
    project.write("long.js", "module.exports = (output, { vars }) => ({ pass: output.length > vars.n, score: 1 });")
    project.write("forgot.js", "module.exports = async () => {};")
    cases = [
        case("passed/short", "Hi", {"command": [node, "short.mjs"], "at_least": 1}),
        case("passed/long", "Hi", {"command": [node, "assert.mjs", "long.js", '{"n": 1}']}),
        case("failed/long", "Hi", {"command": [node, "assert.mjs", "long.js", '{"n": 2}']}),
        case("errored", "Hi", {"command": [node, "assert.mjs", "forgot.js"]}),
        case("failed/no-vars", "Hi", {"command": [node, "assert.mjs", "!output.includes(context.vars.word)"]}),
        case("passed/inline", "Hi", {"command": [node, "assert.mjs", "output === context.vars.word", {"word": "Hi"}]}),
        case("failed/lines", "Hi", {"command": [node, "assert.mjs", "const n = output.length;\nreturn n > 2;"]}),
    ]
    project.check(manifest(*cases)).assert_ids_are_verdicts({"errored": 'printed "{}"'})


def test_a_filled_value_is_one_argument(project):
    project.write("args.py", "import json, sys; print(json.dumps({'score': 1, 'message': json.dumps(sys.argv[1:])}))")
    values = {"words": "it's a | b", "vars": {"n": [1]}}
    project.write_lines("rows.jsonl", [values])
    line = f"'{sys.executable}' args.py " + "{{ KEY.words }} '-x={{ KEY.words }} c' {{ KEY.vars }}"
    in_row, in_context = ({"command": line.replace("KEY.", start)} for start in ("", "context."))
    outcome = project.check(
        manifest(case("row", "x", in_row, dataset="rows.jsonl"), case("context", "x", in_context, context=values))
    )
    for result in outcome.cases.values():
        assert json.loads(result["trials"][0]["checks"][0]["message"]) == [
            "it's a | b",
            "-x=it's a | b c",
            '{"n": [1]}',
        ]
