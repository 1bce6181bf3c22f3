"""A `setup` that yields, or is a context manager, works as a pytest fixture does."""

import pytest
from support.project import OK, case
from support.worlds import NOTHING, messages, shop

FIXTURES = """
    import contextlib, contextvars
    from unittest import mock
    from shop import STATE, note

    tenant = contextvars.ContextVar("tenant", default="none")
    settings = {"mode": "live"}

    def plain(context):
        STATE.write_text("{}")
        note("steps", "enter")
        tenant.set("test")
        yield
        note("steps", "leave")
        assert context != "fails", "still in use"

    async def awaited(context):
        for _ in plain(context):
            yield

    managed, async_managed = contextlib.contextmanager(plain), contextlib.asynccontextmanager(awaited)

    class Manager:
        def __enter__(self):
            self.rest = plain(None)
            next(self.rest)

        def __exit__(self, *error):
            next(self.rest, None)

    instance, patch = Manager(), mock.patch.dict(settings, mode="test")

    def never():
        return
        yield
"""


@pytest.fixture(autouse=True)
def with_fixtures(project):
    project.write("fixtures.py", FIXTURES)


def using(name, **hooks):
    return {"world": {"setup": {"python": f"fixtures:{name}"}, **hooks}}


@pytest.mark.parametrize("name", ["plain", "awaited", "managed", "async_managed", "Manager", "instance"])
def test_it_surrounds_each_trial_however_that_ends(project, name):
    sees_it = "import fixtures; assert fixtures.tenant.get() == 'test'"
    cases = (
        case("passed", f"{sees_it}; be_busy_once()", NOTHING, **using(name)),
        case("errored", "1 / 0", OK, **using(name)),
    )
    project.check(shop(*cases)).assert_ids_are_verdicts()
    steps = [step for step in project.read("steps").split() if step != "state"]
    assert steps == ["enter", "agent", "teardown", "leave"] * 3


def test_it_works_beside_an_agent_in_another_process(project):
    project.check(shop(case("passed", "", NOTHING, **using("plain")), agent="command")).assert_ids_are_verdicts()
    assert project.read("steps").split() == ["enter", "state", "agent", "state", "teardown", "leave"]


def test_it_works_in_a_folder(project):
    world = using("plain", files="repo")
    project.check(shop(case("passed", "", NOTHING, **world))).assert_ids_are_verdicts()
    assert project.read("steps").split() == ["enter", "state", "agent", "state", "teardown", "leave"]


def test_a_patch_lasts_for_its_trial(project):
    mode = "import fixtures; reply = fixtures.settings['mode']"
    cases = case("passed/in", mode, {"exact": "test"}, **using("patch")), case("passed/out", mode, {"exact": "live"})
    project.check(shop(*cases, hooks=None)).assert_ids_are_verdicts()


def test_what_did_not_run_is_reported(project):
    project.write("fixtures_agent.py", "import os\ndef agent(text):\n    exec(text)\n    return 'ok'")
    outcome = project.check(
        shop(
            case("warned", "", OK, context="fails", world={**using("plain")["world"], "state": None, "teardown": None}),
            case("errored/no-yield", "", OK, **using("never")),
            case("errored/lost", "os._exit(1)", OK, **using("plain")),
            target={"python": "fixtures_agent:agent"},
        )
    )
    outcome.assert_ids_are_verdicts()
    assert "still in use" in messages(outcome, "warned") and "didn't yield" in messages(outcome, "errored/no-yield")
    assert "after its `yield` did not run" in messages(outcome, "errored/lost")


def test_a_teardown_that_yields_runs_whole(project):
    project.check(
        shop(case("passed", "", OK, world={"teardown": {"python": "fixtures:plain"}}))
    ).assert_ids_are_verdicts()
    assert project.read("steps").split()[-2:] == ["enter", "leave"]
