import pytest
from support.project import case, manifest
from support.server import completion

CONTEXT = {"code": "A+17", "user": {"id": 7}, "blank": ""}
CHAT = {"chat": "m", "system": "{{ context.code }}"}


def test_checks_are_filled_for_each_case(load):
    own = {"regex": "^{{context.code}}$"}, {"tool_called": "f", "with": {"id": "{{ context.user.id }}"}}
    turns = [{"input": "x", "checks": [{"exact": "{{ name }} {{ context.code }}"}]}]
    cases = case("a", "x", *own, context=CONTEXT), {"id": "b", "turns": turns, "context": {"code": 2}}
    first, second = load(manifest(*cases, checks=[{"not_contains": "{{ context.code }}"}]))
    assert first.checks[0].value.search("A+17") and first.checks[1].with_ == {"id": 7}
    assert (first.checks[2].value, second.checks[0].value) == (["A+17"], ["2"])
    assert second.turn_checks[0][0].value == "{{ name }} 2"


@pytest.mark.parametrize(
    ("check", "keys", "message"),
    [
        ({"not_contains": "{{ context.cdoe }}"}, {}, 'the `context` has no "cdoe". Did you mean "code"?'),
        ({"not_contains": "{{ context.user.name }}"}, {}, 'the `context` has no "user.name"'),
        ({"not_contains": "{{ context.blank }}"}, {}, "not_contains: "),
        ("json", {"target": CHAT | {"system": "{{ context.day }}"}}, "system: {{ context.day }}"),
        (
            "json",
            {"target": CHAT, "fakes": {"f": {"returns": "{{ context.code }}"}}},
            "fakes: {{ context.KEY }} is not",
        ),
        ("json", {"judge": CHAT}, "judge: only the target's prompt"),
    ],
)
def test_mistake(load, check, keys, message):
    assert message in load(manifest(case("a", "x", check, "succeeded", context=CONTEXT), **keys))


def test_a_prompt_is_filled_once_also_from_a_row(project, serve):
    model = serve(lambda request: completion(request.json["messages"][0]["content"]))
    project.write("prompt.txt", "{{ context.code }} {{ other }}")
    project.write("rows.csv", "code\n{{ context.code }}\n")
    checks = {"starts_with": "{{ code }}"}, {"ends_with": "other }}"}
    row = case("passed", "x", *checks, dataset="rows.csv", context={"code": "{{ code }}"})
    target = {"chat": "m", "base_url": model.url, "system_file": "prompt.txt"}
    project.check(manifest(row, target=target)).assert_ids_are_verdicts()


def test_keys_and_brackets_are_filled(load):
    check = {"tool_not_called": "f", "with": {"of {{ context['user'].id }}": "{{ Context.code }}"}}
    (loaded,) = load(manifest(case("a", "x", check, context=CONTEXT)))
    assert loaded.checks[0].with_ == {"of 7": "A+17"}
    check["with"]["of 7"] = 1
    assert "two keys are the same" in load(manifest(case("a", "x", check, context=CONTEXT)))


def test_a_value_is_one_argument_of_a_command(load):
    context = {"name": "Mary O'Neil | x", "user": {"id": 7}, "line": "grep -q a"}
    words = {"command": "grep {{ context.name }} 'to {{ context.name }}' {{ context.user }} {{.Id}}"}
    (loaded,) = load(manifest(case("a", "x", {"any_of": [words, {"command": "{{ context.line }}"}]}, context=context)))
    assert [part.value for part in loaded.checks[0].value] == [
        ["grep", "Mary O'Neil | x", "to Mary O'Neil | x", '{"id": 7}', "{{.Id}}"],
        ["grep", "-q", "a"],
    ]


@pytest.mark.parametrize(
    ("cell", "check", "message"),
    [
        ('[{"not_contains": "{{ context.code }}"}]', "{{ cell }}", "is not filled in a row's own checks"),
        ('["a", "b"]', {"not_contains": "{{ cell }}"}, "Write {{ cell | json }}"),
    ],
)
def test_a_cell_that_would_forbid_nothing_is_a_mistake(project, load, cell, check, message):
    project.write("rows.csv", 'cell\n"' + cell.replace('"', '""') + '"\n')
    assert message in load(manifest(case("a", "x", check, dataset="rows.csv", context=CONTEXT)))


def test_a_password_in_the_context_is_masked(project):
    checks = {"not_contains": "{{ context.password }}"}, {"contains": "x {{ context.password }}"}
    result = project.check(
        manifest(case("failed", "It is opensesame99", *checks, context={"password": "opensesame99"}))
    )
    result.assert_ids_are_verdicts()
    assert "opensesame99" not in result.stdout + project.read("report.json")


def test_a_users_instructions_are_not_filled(load):
    found = load(
        manifest(case("a", "x", "json", user="Say {{ context.code }}", context=CONTEXT), simulator={"chat": "m"})
    )
    assert "user: {{ context.KEY }} is not filled" in found


@pytest.mark.parametrize("keys", [{"input": "Use {{ context.code }}"}, {"turns": [{"input": "{{ context.code }}"}]}])
def test_an_input_is_not_filled(load, keys):
    unsent = {"id": "a", "checks": [{"not_contains": "{{ context.code }}"}], "context": CONTEXT, **keys}
    assert "input: {{ context.KEY }} is not filled" in load(manifest(unsent))


def test_a_rows_turns_are_not_filled(project, load):
    project.write_lines("rows.jsonl", [{"turns": [{"input": "x", "checks": [{"not_contains": "{{ context.code }}"}]}]}])
    row = {"id": "a", "dataset": "rows.jsonl", "turns": "{{ turns }}", "context": CONTEXT}
    assert "is not filled in a row's own checks" in load(manifest(row))
