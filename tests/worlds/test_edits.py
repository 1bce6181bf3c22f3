"""A baseline speaks only for the world, the fakes and the user that it was played with."""

import jsonschema
import pytest
from support.project import OK, ROOT, manifest

from ci_eval import manifest as manifests
from ci_eval.manifest.fingerprints import input_hash
from ci_eval.syntax import documents
from ci_eval.syntax.shapes import plain
from ci_eval.system import folders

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
        folders._source_at.cache_clear()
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
    assert project.check(None, "--baseline", "base.json").cases["a"]["change"] == "same"
    project.write("repo/a.py", "two\n")
    assert project.check(None, "--baseline", "base.json").cases["a"]["change"] == "edited"
    assert project.check(None, "--replay", "base.json").verdicts == {"a": "errored"}


def test_the_schema_knows_these_keys(project):
    validator = jsonschema.Draft202012Validator(plain(documents.parse(project.cli("schema").stdout, [])))
    examples = [plain(documents.load(ROOT / f"examples/{name}/evals.yaml")) for name in ("shop", "coding")]
    for suite in SUITE, SUITE | with_case(world={"setup": None, "files": None}, user={"instructions": "a"}), *examples:
        validator.validate(suite)
    for edit in {"world": {"set_up": None}}, {"fakes": {"a": {"return": 1}}}, with_case(user={"max_turns": 1}):
        assert not validator.is_valid(SUITE | edit)
