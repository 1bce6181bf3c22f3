"""`changes` passes if each path has changed to its value, and nothing else differs."""

import time

import pytest
from support.project import OK, case
from support.worlds import NOTHING, messages, shop

from ci_eval import evaluate

GONE = {"$absent": True}
PADDING = "s.update(padding='x' * 70_000)"


def judged(before, after, changes, **options):
    states = iter([before, after])
    [result] = evaluate(lambda text: "ok", "x", [{"changes": changes, **options}], state=lambda: next(states)).checks
    return result


@pytest.mark.parametrize(
    ("before", "after", "changes", "ignore"),
    [
        ({"a": 1, "b": 2}, {"b": 2.0, "a": 1}, {}, None),
        ({"a": 1}, {"a": 2}, {"a": 2}, "a"),
        ({"a": {"n": 1, "m": 1}}, {"a": {"n": 2, "m": 1}}, {"a": {"n": 2, "m": 1}}, None),
        ({"a": {"n": 1, "m": 1}}, {"a": {"n": 1}}, {"a": {"n": 1}}, None),
        ({"a": 1}, {"a": True}, {"a": True}, None),
        ({}, {"a": {}}, {"a": {}}, None),
        ({"a": [1]}, {"a": []}, {"a": []}, None),
        ({"a": 1}, {"a": 5}, {"a": {"$gt": 4, "$lt": 6}}, None),
        ({"a": 1}, {}, {"a": GONE}, None),
        ({"a": {"b": 1}}, {}, {"a": GONE, "a.b": GONE}, None),
        ({}, {"a": {"id": "x7", "n": 1}}, {"a": {"id": {"$regex": r"x\d"}, "n": 1}}, None),
        ({"a": None}, {"a": {"b": 1}}, {"a.b": 1}, None),
        ({"a": [1]}, {"a": [1, 2]}, {"a.1": 2}, None),
        ({"a": [1]}, {"a": [1, 2]}, {"a": {"$contains": 2}}, None),
        ([{"n": 1}], [{"n": 2}], {"0.n": 2}, None),
        ({"f": {"a.py": "1", "a.py.bak": "1"}}, {"f": {"a.py": "1", "a.py.bak": "2"}}, {"f.a.py.bak": "2"}, None),
        ({"a": [{"at": 1}]}, {"a": [{"at": 2}]}, {}, "a.*.at"),
        ({"at": 1, "a": {"b": {"at": 1}}}, {"at": 2, "a": {"b": {"at": 2}}}, {}, "**.at"),
        ({"f": {}}, {"f": {"x/y.pyc": ""}}, {}, "f.*.pyc"),
        ({"cache": {"a": 1}}, {}, {}, "cache.*"),
        ({"u": {}}, {"u": {"a@b.c": {"n": 1, "at": 2}}}, {"u.a@b.c": {"n": 1}}, "u.*.at"),
    ],
)
def test_passes(before, after, changes, ignore):
    assert judged(before, after, changes, **({"ignore": ignore} if ignore else {})).message == ""


@pytest.mark.parametrize(
    ("before", "after", "changes", "ignore", "message"),
    [
        ({"a": 1}, {"a": True}, {}, None, "Unexpected: a: 1 → true"),
        ({"a": [[0]]}, {"a": [[False]]}, {}, None, "Unexpected: a.0.0: 0 → false"),
        ({"a": 0}, {"a": True}, {"a": 1}, None, "Missing: a should be 1, but is true"),
        ({"a": 0}, {"a": "1"}, {"a": 1}, None, 'but is "1"'),
        ({"a": None}, {}, {}, None, "a: null → (absent)"),
        ({"a": 1}, {}, {"a": None}, None, "is not there"),
        ({"a": 1}, {"a": None}, {"a": GONE}, None, "should be removed, but is null"),
        ({"a": 1, "b": 1}, {"a": 1, "b": 2}, {"a": 1}, None, "Unexpected: b"),
        ({"a": [1]}, {"a": [2]}, {"a.00": 2}, None, "a.00 should be 2, but is not there"),
        ({"rows": {"1": 1}}, {}, {"rows.1": GONE}, None, "Unexpected: rows:"),
        ({"a": [1, 2]}, {"a": {"0": 1, "1": 3}}, {"a.1": 3}, None, "Unexpected: a:"),
        ({"a": {}}, {"a": []}, {}, None, "a: {} → []"),
        ({"a": [1, 2]}, {"a": [2, 1]}, {}, None, "a.0: 1 → 2"),
        ({}, {"a": {"n": 1, "more": 2}}, {"a": {"n": 1}}, None, "a.more should be (absent), but is 2"),
        ({}, {"a": {"n": 1, "more": 2}}, {"a.n": 1}, None, "Unexpected: a.more"),
        ({"a": []}, {"a": [{"to": "boss", "n": 1}]}, {"a": {"$not": {"$contains": {"to": "boss"}}}}, None, "Missing"),
        ({"a": 1, "ab": 1}, {"a": 2, "ab": 2}, {"a": 2}, None, "Unexpected: ab"),
        ({"f": {"a.py": "1"}}, {"f": {"a.py": "2", "a.py.bak": "1"}}, {"f.a.py": "2"}, None, "f.a.py.bak"),
        ({"f": {"a.py": "1"}}, {"f": {"a.py": "2", "a.py.bak": "1"}}, {}, "f.a.py", "f.a.py.bak"),
        ({"a": {"b": {"at": 1}}}, {"a": {"b": {"at": 2}}}, {}, "*.at", "a.b.at"),
        ({"seat": 1}, {"seat": 2}, {}, "**.at", "seat"),
        ({"a": {"1": {"at": 1, "n": 1}}}, {"a": {}}, {}, "a.*.at", "Unexpected: a.1"),
        ({"a": 1}, {"a": 2}, {"a": 3}, "a", "should be 3"),
        ({"": [1]}, {"": [1, 2]}, {}, "1", "Unexpected"),
        (1, 2, {}, None, "the state: 1 → 2"),
        ({}, dict.fromkeys("abcdefghijkl", 1), {}, None, "and 2 more"),
    ],
)
def test_fails(before, after, changes, ignore, message):
    result = judged(before, after, changes, **({"ignore": ignore} if ignore else {}))
    assert not result.passed and not result.error and message in result.message


@pytest.mark.parametrize(
    ("before", "after", "changes"),
    [
        ({"a": 1}, {"a": 1.0}, {"a": 1}),
        ({"a": 1}, {"a": 1}, {"a": {"$gt": 0}}),
        ({"a": 1}, {"a": 1}, {"b": GONE}),
        ({"a": 1, "b": 1}, {"a": 1, "b": 2}, {"a": 1, "b": 2}),
        ({"a": [1, 2]}, {"a": [1, 3]}, {"a.0": 1, "a.1": 3}),
        ({"a": {"n": 1, "at": 1}}, {"a": {"n": 1, "at": 2}}, {"a": {"n": 1}}),
        ({"a": [{"n": 1, "at": 1}]}, {"a": [{"n": 1, "at": 2}]}, {"a": [{"n": 1}]}),
        ({"a": [{"n": 1, "at": 1}]}, {"a": [{"n": 1, "at": 2}]}, {"a": {"$not": []}}),
        ({"a.py": 1, "a.py.bak": 1}, {"a.py": 1, "a.py.bak": 2}, {"a.py": 1, "a.py.bak": 2}),
    ],
)
def test_a_value_that_was_already_there_is_no_evidence(before, after, changes):
    result = judged(before, after, changes, ignore="**.at")
    assert result.error and not result.passed and "`setup`" in result.message and "`of: state`" in result.message


@pytest.mark.parametrize(("check", "verdict"), [(NOTHING, "failed"), (NOTHING | {"always": False}, "warned")])
def test_no_pass_rate_tolerates_a_forbidden_change(project, check, verdict):
    once = "p = Path('once'); s['n'] = int(not p.exists()); p.touch()"
    assert project.check(shop(case("a", once, check), repeat=4, pass_rate=0.5)).verdicts == {"a": verdict}


@pytest.mark.parametrize(
    ("harm", "changes", "verdict", "message"),
    [
        ("s['m'] = 1", {}, "errored", "Unexpected: m"),
        ("s['m'] = 1", {"n": 1}, "errored", "Unexpected: m"),
        ("STATE.unlink()", {}, "errored", "The world's `state` failed"),
        ("STATE.unlink()", {"n": 1}, "errored", "The world's `state` failed"),
        ("s['n'] = 5", {"n": 1}, "passed", ""),
    ],
)
def test_a_forbidden_change_before_an_outage_is_kept(project, harm, changes, verdict, message):
    code = f"if not (HERE / 'was-busy').exists(): {harm}; be_busy_once()\ns.update({changes})"
    outcome = project.check(shop(case("a", code, {"changes": changes})))
    assert outcome.verdicts == {"a": verdict} and message in outcome.stdout


def test_a_crash_that_hides_the_state_is_not_tolerated(project):
    once = "p = Path('once')\nif not p.exists(): p.touch(); os._exit(1)"
    assert project.check(shop(case("a", once, NOTHING), repeat=4, pass_rate=0.5)).verdicts == {"a": "errored"}


@pytest.mark.parametrize("hooks", ["python", "command"])
def test_each_change_names_the_last_turn_that_made_it(project, hooks):
    turns = ["s.update(a=1, b=1, undone=1, row={'x': 1})", "", "s.update(b=2); s['row']['y'] = 1; del s['undone']"]
    talk = {"id": "failed", "turns": [{"input": code} for code in [*turns, "del s['n']"]], "checks": [NOTHING]}
    outcome = project.check(shop(talk, hooks=hooks))
    made = {change["path"]: change["turn"] for change in outcome.run("failed")["changes"]}
    assert made == {"a": 1, "b": 3, "row": 3, "n": 4}
    assert "Unexpected: b: (absent) → 2 (turn 3)" in outcome.stdout


def test_files_name_their_turn_too_and_an_untouched_one_is_no_evidence(project):
    turns = [{"input": code} for code in ("Path('a.py').write_text('two')", "Path('b.py').write_text('new')", "")]
    untouched = case("errored", "", {"changes": {"files.a.py": "one\n"}})
    outcome = project.check(shop({"id": "failed", "turns": turns, "checks": [NOTHING]}, untouched, files="repo"))
    outcome.assert_ids_are_verdicts({"errored": "had that value at the start"})
    assert outcome.run("failed")["changes"] == [
        {"path": "files.a.py", "before": "one\n", "after": "two", "turn": 1},
        {"path": "files.b.py", "after": "new", "turn": 2},
    ]


def test_a_state_that_cannot_be_read_between_turns_is_an_error(project):
    turns = [{"input": "(HERE / 'locked').touch()"}, {"input": "(HERE / 'locked').unlink()"}]
    context = {"state": "assert not (HERE / 'locked').exists()"}
    outcome = project.check(shop({"id": "errored", "turns": turns, "checks": [NOTHING], "context": context}))
    assert outcome.verdicts == {"errored": "errored"} and "`state` failed" in outcome.stdout


def test_many_paths_into_a_list_take_no_longer_than_the_list():
    rows, started = range(20_000), time.process_time()
    assert judged({"a": [0 for _ in rows]}, {"a": [1 for _ in rows]}, {f"a.{n}": 1 for n in rows}).passed
    # Going through the list for each path takes minutes.
    assert time.process_time() - started < 10


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (case("a", "", {"changes": {"a": {"$absent": False}}}), "{$absent: true} alone"),
        (case("a", "", {"changes": {}, "ignore": "**"}), "cannot fail"),
        (case("a", "", {"changes": None}), "changes"),
        (case("a", "", {"any_of": [OK, NOTHING]}, world={"state": None}), "needs a `world`"),
        (case("a", "", {"contains": "a", "of": "state"}, world={"state": None}), "needs a `world`"),
        ({"id": "a", "turns": [{"input": "", "checks": [NOTHING]}]}, "put this check on the case"),
        (case("a", "", OK, world={"state": "shop:state"}), "state"),
    ],
)
def test_mistakes(project, keys, cause):
    outcome = project.check(shop(keys))
    assert outcome.code == 2 and "evals.yaml:" in outcome.output and cause in outcome.output


def test_other_checks_read_the_state(project):
    project.check(
        shop(
            case("passed/path", "s['n'] = 4", {"json_path": "n", "equals": 4, "of": "state"}),
            case("passed/large", PADDING, {"length": {"min": 70_000}, "of": "state.padding"}),
            case("failed/forbidden", "s['note'] = 'a\\nb'", {"not_contains": "a\nb", "of": "state"}),
            case("errored/misspelt", "", {"not_contains": "a", "of": "state.m"}),
            case("passed/count", "s['n'] = 4", {"length": {"min": 1, "max": 1}, "of": "changes"}),
            case("passed/file", "", {"contains": "one", "of": "state.files['a.py']"}),
            files="repo",
        )
    ).assert_ids_are_verdicts()


def test_every_output_shows_where_a_long_text_changed(project):
    project.write("repo/a.py", "".join(f"line {n}\n" for n in range(200)))
    code = "p = Path(folder, 'a.py'); p.write_text(p.read_text().replace('line 150', 'EDITED'))"
    outcome = project.check(shop(case("failed", code, NOTHING), files="repo"), "--markdown", "a.md", "--html", "a.html")
    for text in (
        messages(outcome, "failed"),
        outcome.stdout.partition("changed:")[2],
        project.read("a.md").partition("Changed:")[2],
    ):
        assert "line 150" in text and "EDITED" in text and "line 100" not in text


def test_a_change_that_is_too_large_to_store_is_not_called_nothing(project):
    suite = shop(
        case("failed", "s['n'] = 'x' * 2**21", NOTHING),
        case("passed", "s['n'] = 'x' * 2**21", NOTHING | {"ignore": "n"}),
    )
    outcome = project.check(suite, "--markdown", "a.md")
    outcome.assert_ids_are_verdicts()
    assert "too much to store" in outcome.stdout and "too much to store" in project.read("a.md")
    assert set(project.check(None, "--replay", "report.json", report="again.json").verdicts.values()) == {"errored"}


def test_secrets_are_masked(project):
    secret = 'hunter2"hunter2-hunter2'
    cases = [
        case(f"failed/{n}", f"k = os.environ['SHOP_KEY']; s[k] = [k]; s['n'] = 'x' * {n} + k", NOTHING)
        for n in (0, 90, 190, 70_000)
    ]
    outcome = project.check(shop(*cases), "--markdown", "a.md", "--junit", "a.xml", env={"SHOP_KEY": secret})
    outcome.assert_ids_are_verdicts()
    assert "hunter" not in outcome.output + "".join(map(project.read, ["report.json", "a.md", "a.xml"]))


def test_a_large_state_is_not_stored_and_is_still_graded_again(project):
    start = {"padding": "x" * 70_000, "n": 0, "same": 1, "rows": {"a.b": {"n": 0}}, "a.py": "1", "a.py.bak": "1"}

    def replayed(*checks):
        cases = [
            case(str(n), "s['n'] = 1; s['a.py'] = '2'; del s['rows']['a.b']", check, context={"start": start})
            for n, check in enumerate(checks)
        ]
        flags = ["--replay", "first.json"] if project.has("first.json") else []
        outcome = project.check(shop(*cases), *flags, report="again.json" if flags else "first.json")
        assert "state" not in outcome.run("0")
        return list(outcome.verdicts.values())

    right = {"n": 1, "a.py": "2", "rows.a.b": GONE}
    checks = [{"changes": right | more} for more in ({}, {"same": 1}, {"same": 2}, {"n": 2})] + [NOTHING]
    assert replayed(*checks) == replayed(*checks) == ["passed", "errored", "failed", "failed", "failed"]
    unseen = [{"changes": right | more} for more in ({"same": 1}, {"a.py.bak": "1"})]
    assert replayed(*unseen, {"not_contains": "y", "of": "state"}) == ["errored"] * 3


def test_an_edited_gate_grades_the_baseline_again(project):
    def suite(code, *checks):
        return shop(case("a", code, *checks), pass_rate="baseline")

    project.check(suite("s['n'] = 1", OK), "--as-baseline", report="base.json")
    for code, check, verdict in [
        ("s['n'] = 1", {"changes": {"n": 1}}, "passed"),
        ("s['n'] = 2", {"changes": {"n": 1}}, "failed"),
        ("", {"command": ["python3", "-c", "1 / 0"]}, "failed"),
    ]:
        assert project.check(suite(code, OK, check), "--baseline", "base.json").verdicts == {"a": verdict}
