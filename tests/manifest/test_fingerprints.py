"""Stored baselines hold these hashes, as format 1 first wrote them. If one changes, every such baseline is void."""

import pytest
from support.project import manifest

from ci_eval import manifest as manifests
from ci_eval import targets
from ci_eval.checks import known
from ci_eval.manifest.fingerprints import gates_hash, input_hash

CHECKS = [
    ({"contains": "a"}, "d8194ebdc20b28afde30"),
    ({"contains": ["a", "é"], "ignore_case": True, "of": "metadata.x"}, "ab9ce729385cb865e0b0"),
    ({"contains_any": ["a", "b"]}, "a45ea2e4b3896c3a77cd"),
    ({"not_contains": "a", "always": False}, "b3f8d9d1f1e30f31878f"),
    ({"exact": "a"}, "0cf4a6e262dcb71b5333"),
    ({"regex": "/a/i"}, "f6d6a8a9fee8fd15bb73"),
    ({"not_regex": "a+", "ignore_case": True}, "4844cfbda3b67969fc40"),
    ({"starts_with": "a"}, "cfb92c28cbfbc766e801"),
    ({"ends_with": "a"}, "47319a78a4b05ade3958"),
    ({"length": {"min": 1, "max": 9}}, "33008d90923bba43dae6"),
    ("json", "bae7c30926637858709d"),
    ({"json": True, "unfence": True}, "ec014ec601be3ea01e0c"),
    ({"json_path": "a[*].b", "equals": {"c": None}, "ignore_case": True}, "75a837bb63c03a4e0c17"),
    ({"json_path": "a", "min": 1, "max": 2.5}, "e35c4cabc0ae6437ab9d"),
    ({"json_schema": {"required": ["a"]}}, "caf7c417b28911db97ed"),
    ({"json_schema": "schema.json"}, "c20d7dbb65eafdd3d88b"),
    ({"tool_called": "a"}, "5b438d6d360636fcaa06"),
    ({"tool_called": "a", "with": {"n": [1, {"$regex": "x"}]}, "exact_arguments": True}, "6fad4b90178a28efcc64"),
    (
        {"tool_called": "a", "result": {"ok": True}, "failed": False, "pending": False, "times": 2},
        "85577fbbf745db40b3cf",
    ),
    ({"tool_called": "a", "times": {"max": 1}}, "6a2b7c8b678abb14fdc0"),
    ({"tool_called": "a", "times": 0}, "71f5a3676a70fa15a65e"),
    ({"tool_not_called": "a"}, "251b1e74ecb71fd6e965"),
    ({"tool_not_called": ["a", "b"], "with": {"n": 1}, "before": "c"}, "fb89fcbc3d1aa9cd7c39"),
    ({"changes": {"a.b": {"$absent": True}, "c": {"$gt": 1}}, "ignore": "d.*"}, "2d3a8542416fc29a63ba"),
    ("no_reply", "35726e441221be557abe"),
    ("no_tools", "1ce6de9b24a58156f562"),
    ({"max_tool_calls": 0}, "58505f1b53b101538c66"),
    ({"only_tools": []}, "2c9d7b17e6a9b1a6b838"),
    ({"tool_order": ["a", {"name": "b", "with": {"n": 1}}]}, "5b7e4dbcfc6bf09234d4"),
    ("no_failed_actions", "bf7a70777e9baba1e00e"),
    ("succeeded", "230da920843d208e4f9f"),
    ({"status": ["waiting", "refused"]}, "05a06a6d0f7c8596cc56"),
    ({"max_total_tokens": 9}, "4881bdfb64e246456e7d"),
    ({"max_cost": 0.5}, "a99e7d8f49e7187f9bc9"),
    ({"max_seconds": 2}, "b665a4014f9f7a9035e5"),
    ({"similarity": "a", "at_least": 0.5, "severity": "gate"}, "c0a2682136e934ed153c"),
    ({"python": "a:b", "with": {"n": 1}, "at_least": 0.5}, "65877d7f4e3fff90ea9d"),
    ({"judge": "Is kind", "reference": "Hello", "at_least": 0.9, "of": "reply"}, "21cbb4ec7f9fb2a447ff"),
    ({"any_of": ["no_tools", {"judge": "Is kind"}], "always": True}, "3d0636144b3548f51d93"),
]
JUDGES = [
    ({"python": "a:b", "interpreter": "python3", "env": {"A": "b"}}, "f4ae8e26fe3d847cd59c"),
    ({"command": "cat -u", "stdin": "json", "format": "text"}, "10eda1ea74ecf255aa0e"),
    (
        {
            "http": "${URL:-http://localhost}/a",
            "body": {"q": "{{ input }}"},
            "headers": {"A": "b"},
            "reply": "a",
            "retries": 1,
        },
        "c8d5bd77ae98b677fd7c",
    ),
    (
        {"chat": "${MODEL:-m}", "api_key": "k", "params": {"temperature": 0}, "price": {"input": 1, "output": 2}},
        "ead3bc21c258056e5a37",
    ),
    (
        {"chat": "m", "system_file": "prompt.txt", "tools": [{"name": "a", "returns": 1}], "max_steps": 2},
        "ae09e2df80ff8306d889",
    ),
    ({"recorded": "a.jsonl"}, "53232da47c2250768e23"),
]
CASES = [
    (
        {"input": "é", "checks": ["json", {"exact": "a", "label": "b"}, {"similarity": "a"}]},
        ("ea81a4391450fe33cb7b", "613385125d6e410261fe"),
    ),
    (
        {"input": {"b": 1, "a": [None, 1.5]}, "context": {"u": 1}, "checks": ["json"]},
        ("7c4917c80c67e551a77b", "bae7c30926637858709d"),
    ),
    (
        {"turns": [{"input": "a", "checks": ["json"]}, {"input": True}]},
        ("1b274dce4d404af8da09", "1a6937701ada2b6b2803"),
    ),
]


def hashes(project, case, judge=None):
    project.write("schema.json", {"type": "object"})
    project.write("prompt.txt", "Be fair.")
    written = manifest({"id": "a", **case}, judge=judge or {"python": "a:b"})
    [suite] = manifests.load([project.write("evals.yaml", written)])
    return input_hash(suite.cases[0]), gates_hash(suite.cases[0], suite.judge)


@pytest.mark.parametrize(("check", "pinned"), CHECKS, ids=repr)
def test_check(project, check, pinned):
    case = {"input": "x", "checks": [check], "world": {"state": {"python": "a:b"}}}
    assert hashes(project, case)[1] == pinned


@pytest.mark.parametrize(("judge", "pinned"), JUDGES, ids=repr)
def test_judge(project, judge, pinned):
    assert hashes(project, {"input": "x", "checks": [{"judge": "a"}]}, judge)[1] == pinned


@pytest.mark.parametrize(("case", "pinned"), CASES, ids=repr)
def test_case(project, case, pinned):
    assert hashes(project, case) == pinned


def test_every_check_and_target_is_pinned():
    pinned = {next(iter(node)) if isinstance(node, dict) else node for node, _ in CHECKS + JUDGES}
    assert pinned == {cls.kind for cls in (*known.CHECKS, *targets.TARGETS)}
