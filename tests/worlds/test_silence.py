"""Silence is an error, unless a `no_reply` gate expects it."""

from support.project import OK, case, manifest

EITHER = {"any_of": ["no_reply", OK]}
HARMLESS = {"not_contains": "x"}


def conversation(id, *turns, checks=()):
    return {"id": id, "turns": [{"input": input, "checks": checks} for input, *checks in turns], "checks": list(checks)}


def test_verdicts(project):
    outcome = project.check(
        manifest(
            case("passed/empty", "", "no_reply"),
            case("passed/blank", " \n", "no_reply", "succeeded"),
            case("passed/only-calls", {"reply": "", "tool_calls": ["block"]}, "no_reply"),
            case("failed/speaks", "ok", "no_reply"),
            case("failed/data", {"n": 0}, "no_reply"),
            case("passed/either", "", EITHER),
            case("failed/neither", "no", EITHER),
            case("errored/soft", "", HARMLESS, {"no_reply": True, "severity": "soft"}),
            conversation("passed/goes-on", ("", "no_reply"), ("ok", OK)),
            conversation("errored/other-turn", ("", "no_reply"), ("", HARMLESS)),
            conversation("failed/spoke-earlier", ("ok", OK), ("", HARMLESS), checks=["no_reply"]),
        )
    )
    outcome.assert_ids_are_verdicts()
    assert project.check(None, "--replay", "report.json", report="again.json").verdicts == outcome.verdicts


def test_a_crash_is_not_silence(project):
    cases = case("errored/raises", "1 / 0", "no_reply"), case("errored/exits", "os._exit(0)", "no_reply")
    project.check(manifest(*cases, target={"python": "agent:do"})).assert_ids_are_verdicts(
        {"errored/raises": "division by zero", "errored/exits": "exited with code 0"}
    )


def test_a_replay_follows_the_gates_as_they_are_now(project):
    def suite(first, second):
        cases = [case("errored/single", "", first), conversation("errored/turns", ("ok", OK), ("", first))]
        return manifest(
            *cases, case("passed/single", "", second), conversation("passed/turns", ("ok", OK), ("", second))
        )

    project.check(suite("no_reply", HARMLESS), report="first.json")
    project.check(suite(HARMLESS, "no_reply"), "--replay", "first.json").assert_ids_are_verdicts()
