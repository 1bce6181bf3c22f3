"""A baseline speaks only for the world, the fakes and the user that it was played with."""

import jsonschema
import pytest
from support.project import OK, ROOT, manifest

from ci_eval import manifest as manifests
from ci_eval.manifest.fingerprints import input_hash
from ci_eval.run.selection import select
from ci_eval.run.settings import Settings
from ci_eval.syntax import documents
from ci_eval.syntax.shapes import plain
from ci_eval.system.folders import source

WORLD = {"setup": {"python": "shop:setup"}, "state": {"command": "cat state.json"}, "files": "repo"}
RULES = [{"with": {"n": {"$regex": "a"}}, "returns": 1}, {"raises": "busy", "times": 1}]
SUITE = manifest(
    {
        "id": "a",
        "user": "Ask.",
        "checks": [OK, {"changes": {"n": {"$absent": True}}, "ignore": "m"}, {"command": "make"}, "no_reply"],
    },
    world=WORLD,
    fakes={"lookup": RULES},
    simulator={"chat": "small", "base_url": "http://127.0.0.1:1"},
)


def with_case(**keys):
    return {"cases": [SUITE["cases"][0] | keys]}


@pytest.fixture
def hash_of(project):
    def hash_of(edit):
        source._source_at.cache_clear()
        [suite] = manifests.load([project.write("evals.yaml", SUITE | edit)])
        return input_hash(suite.cases[0], suite.simulator)

    return hash_of


def test_stored_baselines_hold_this_hash(hash_of):
    assert hash_of({}) == "7c002190b15eba67d5e8"


def test_each_edit_is_seen(hash_of):
    edits = [
        {},
        with_case(user="Ask again."),
        with_case(user={"instructions": "Ask.", "max_turns": 3}),
        with_case(input="Hello"),
        with_case(world={"setup": None}),
        with_case(world={"setup": {"python": "shop:other"}}),
        with_case(world={"teardown": {"python": "shop:teardown"}}),
        with_case(fakes={"lookup": RULES[::-1]}),
        with_case(fakes={"lookup": [RULES[0] | {"with": {"n": {"$regex": "b"}}}, RULES[1]]}),
        {"simulator": SUITE["simulator"] | {"chat": "large"}},
    ]
    assert len({hash_of(edit) for edit in edits}) == len(edits)


def test_the_same_thing_written_otherwise_is_no_edit(project, hash_of):
    before = hash_of({})
    project.write("moved/a.py", "one\n")
    project.write("moved/.git/index", "differs in each checkout")
    project.write("moved/__pycache__/a.pyc", "")
    assert (
        hash_of(with_case(user={"instructions": "Ask.", "max_turns": 20}, world=WORLD | {"files": "moved"})) == before
    )


def test_a_changed_file_makes_the_case_edited(project):
    suite = manifest(
        {"id": "a", "input": "", "checks": [OK]},
        target={"python": "shop:agent"},
        world={"files": "repo"},
        pass_rate="baseline",
    )
    project.check(suite, "--as-baseline", report="base.json")
    # These belong to the agent.
    project.write("repo/.claude/skills/a/notes.md", "Be rude."), project.write("repo/src/AGENTS.md", "Be rude.")
    assert project.check(None, "--baseline", "base.json").cases["a"]["change"] == "same"
    project.write("repo/a.py", "two\n")
    assert project.check(None, "--baseline", "base.json").cases["a"]["change"] == "edited"
    assert project.check(None, "--replay", "base.json").verdicts == {"a": "errored"}


HOOKS = """
def reset():
    rows.update(n=1)

def answer(text):
    return "ok"

rows = {}
"""


@pytest.mark.parametrize(
    ("setup", "file", "old", "new", "is_edit"),
    [
        ({"python": "app:reset"}, "app.py", "n=1", "n=2", True),
        ({"python": "app.py:reset"}, "app.py", "n=1", "n=True", True),
        ({"python": "pack:again"}, "pack/inner.py", "n=1", "n=2", True),
        ({"python": "app:reset"}, "app.py", "reset():", "reset( ):  # Empties it.\n    'Resets.'", False),
        ({"python": "app:reset"}, "app.py", '"ok"', '"another prompt"', False),
        ({"python": "app:reset"}, "app.py", "def reset", "from installed import reset\ndef other", False),
        ({"command": "./reset"}, "reset", "one", "two", True),
        ({"command": "python3 -m pack.inner"}, "pack/inner.py", "n=1", "n=2", True),
        ({"command": "sqlite3 shop.db -init seed.sql"}, "seed.sql", "one", "two", True),
        ({"command": "sqlite3 shop.db -init seed.sql"}, "shop.db", "one", "two", False),
        ({"command": "python3 app.py reset"}, "app.py", '"ok"', '"another prompt"', False),
    ],
)
def test_only_a_hooks_own_code_is_an_edit(project, setup, file, old, new, is_edit):
    files = dict.fromkeys(["app.py", "pack/inner.py"], HOOKS) | {
        "pack/__init__.py": "from .inner import reset as again"
    }
    for name, text in (files | dict.fromkeys(["reset", "seed.sql", "shop.db"], "#!/bin/sh\none\n")).items():
        project.write(name, text)
    suite = manifest({"id": "a", "input": "", "checks": [OK]}, target={"python": "app:answer"}, world={"setup": setup})

    def loaded():
        return select(manifests.load([project.write("evals.yaml", suite)]), Settings()).everything[0]

    before = loaded()
    project.write(file, project.read(file).replace(old, new))
    assert loaded().was_played_as(before) is not is_edit


def test_an_edited_hook_makes_the_case_edited_unless_the_baseline_is_too_old_to_say(project):
    project.write("app.py", HOOKS)
    keys = {"target": {"python": "app:answer"}, "world": {"setup": {"python": "app:reset"}}, "pass_rate": "baseline"}
    project.check(manifest({"id": "a", "input": "", "checks": [OK]}, **keys), "--as-baseline", report="base.json")
    assert project.check(None, "--baseline", "base.json").cases["a"]["change"] == "same"
    project.write("app.py", HOOKS.replace("n=1", "n=22"))
    assert project.check(None, "--baseline", "base.json").cases["a"]["change"] == "edited"
    project.write("old.json", project.read("base.json").replace('"hook_hashes"', '"unknown"'))
    assert project.check(None, "--baseline", "old.json").cases["a"]["change"] == "same"


def test_the_schema_knows_these_keys(project):
    validator = jsonschema.Draft202012Validator(plain(documents.parse(project.cli("schema").stdout, [])))
    examples = [plain(documents.load(ROOT / f"examples/{name}/evals.yaml")) for name in ("shop", "coding")]
    for suite in SUITE, SUITE | with_case(world={"setup": None, "files": None}, user={"instructions": "a"}), *examples:
        validator.validate(suite)
    for edit in {"world": {"set_up": None}}, {"fakes": {"a": {"return": 1}}}, with_case(user={"max_turns": 1}):
        assert not validator.is_valid(SUITE | edit)


@pytest.mark.parametrize(
    ("command", "file", "is_edit"),
    [("./t.sh", "t.sh", True), ("pytest t.py::a", "t.py", True), ("sh t.sh t.py", "t.py", False)],
)
def test_a_command_checks_script_is_an_edit(project, command, file, is_edit):
    def loaded():
        suite = manifest({"id": "a", "input": "", "checks": [{"command": command}]})
        return select(manifests.load([project.write("evals.yaml", suite)]), Settings()).everything[0]

    for name in "t.sh", "t.py":
        project.write(name, "one")
    before = loaded()
    project.write(file, "two")
    assert loaded().was_played_as(before) is not is_edit
