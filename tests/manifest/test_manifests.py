import pytest
from support.project import OK, case, manifest

from ci_eval import manifest as manifests

HEAD = "target: {python: 'agent:echo'}\ncases:\n  - id: a\n"
START = HEAD + "    input: a\n"


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("    checks: [contians: a]", 'evals.yaml:5: unknown check "contians". Did you mean "contains"?'),
        ("    checks: [sucseeded]", 'evals.yaml:5: unknown check "sucseeded". Did you mean "succeeded"?'),
        ("    cheks: [json]", 'evals.yaml:5: unknown key "cheks". Did you mean "checks"?'),
        (
            "    checks:\n    - json:\n      severity: sotf",
            'evals.yaml:7: severity: unknown value "sotf". Did you mean "soft"?',
        ),
        ("    checks: [{exact: a, exact: b}]", 'evals.yaml:5: the key "exact" is repeated from line 5'),
        ("    checks:\n    - exact: a\n      regex: b", 'evals.yaml:7: "exact" and "regex" are two checks in one'),
        ("    checks:\n    - exact:", "evals.yaml:6: exact: expected text, but found nothing"),
        ("    checks: []", "evals.yaml:3: the case has no checks"),
        ("    checks: [judge: a]", "evals.yaml:5: a judge check needs a `judge` at the top of the manifest"),
        ("    checks: [json]\n    turns: [input: a]", "evals.yaml:3: a case needs either `input` or `turns`"),
        ("    checks: [json]\n    row_pass_rate: 0.5", "evals.yaml:6: `row_pass_rate` needs a `dataset`"),
        (
            "    checks: [json]\n    pass_rate: baselin",
            'evals.yaml:6: pass_rate: unknown value "baselin". Did you mean',
        ),
        (
            "    checks: [json]\n    pass_rate: 0.8\n    repeat: 3",
            "evals.yaml:3: pass_rate 0.8 of repeat 3 tolerates no",
        ),
        (
            "    checks: [json]\n  - {id: a, input: b, checks: [json]}",
            'evals.yaml:6: the id "a" is already used at evals.yaml:3',
        ),
        ("    checks: [json_schema: gone.json]", "evals.yaml:5: json_schema: gone.json: cannot be read"),
        ("    checks: [exact: {{ a }}]", "evals.yaml:5: a key must be text. Put a placeholder in quotes"),
        ('    checks: [regex: "\\d"]', "evals.yaml:5: not valid YAML: found unknown escape character. Put text with"),
        ("\tchecks: [json]", "evals.yaml:5: not valid YAML"),
        ("    checks: [json]\n---\na: b", "evals.yaml:7: a second document"),
        ("    checks: [exact: !env A]", "evals.yaml:5: unknown tag !env"),
        ("    checks: &a [*a]", "evals.yaml:5: the alias *a has no anchor before it"),
        ("    checks: " + "[" * 150, "evals.yaml:5: nested more than the limit of 100 levels"),
    ],
    ids=lambda value: repr(value[:40]),
)
def test_mistake(load, rest, message):
    found = load(START + rest + "\n")
    assert found.startswith(message) and "\n" not in found


def test_every_mistake_at_once_and_before_any_call(project):
    text = (
        "nmae: x\ntarget: {pyton: 'agent:echo'}\ncases:\n- {id: a, input: a, checks: [regx: a]}\n- {id: b, input: a}\n"
    )
    outcome = project.check(text)
    assert [line.split(":")[1] for line in outcome.report["error"].splitlines()] == ["1", "2", "4", "5"]
    assert (outcome.code, outcome.report["passed"], project.has("called")) == (2, False, False)


def test_scalars(load):
    [found] = load(
        HEAD
        + "    input: [no, 2024-05-20, 12:30, 1.10, 0x1F, ~, '1', .inf]\n    checks: [contains: [1.10, 0123, true]]\n"
    )
    assert found.inputs == (["no", "2024-05-20", "12:30", 1.1, 31, None, "1", ".inf"],)
    assert found.checks[0].value == ["1.10", "0123", "true"]


def test_json_with_escaped_emoji_and_tabs(load):
    text = '{\n\t"target": {"python": "a:b"},\n'
    text += '\t"cases": [{"id": "a", "input": "\\ud83d\\ude42 \\\\ud83d \u2028\x7f", "checks": ["json"]}]\n}'
    assert load(text.encode("utf-8-sig"))[0].inputs == ("🙂 \\ud83d \u2028\x7f",)


def test_defaults_anchors_and_merge_keys(load):
    first, second = load("""
        target: {python: 'a:b'}
        timeout: 5
        checks: [json]
        cases:
          - &first {id: a, input: x, tags: smoke, repeat: 2}
          - {<<: *first, id: b, timeout: 9}
    """)
    assert (first.timeout, second.timeout, second.repeat, second.tags, second.checks) == (
        5,
        9,
        2,
        ("smoke",),
        first.checks,
    )


def test_alias_explosion(load):
    levels = "".join(f"    - &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]\n" for n in range(1, 12))
    assert "aliases expand to more than" in load(HEAD + "    checks: [json]\n    input:\n    - &a0 x\n" + levels)


def test_schema_files_may_refer_to_each_other(project):
    project.write("schemas/order.yaml", "properties:\n  id: {$ref: 'id.json'}\n")
    project.write("schemas/id.json", {"type": "string"})
    check = {"json_schema": "schemas/order.yaml"}
    project.check(
        manifest(case("passed", {"id": "1"}, check), case("failed", {"id": 1}, check))
    ).assert_ids_are_verdicts()


def test_unset_variable_matters_only_when_the_target_is_called(project):
    outcome = project.check(manifest(case("a", "${HOME}", OK), target={"http": "${NOT_SET_ANYWHERE}/chat"}))
    assert (outcome.code, outcome.report["error"]) == (
        2,
        "evals.yaml:3: target: the variable NOT_SET_ANYWHERE is not set, or is empty",
    )
    assert project.cli("check", "--list").stdout == "a\n"


def test_dotenv_line_that_cannot_be_read(load, project):
    project.write(".env", "A=1\n\nTOOLS fake\n")
    assert load(manifest(case("a", "x", OK))) == ".env:3: expected NAME=value"


def test_folders_and_ids_across_manifests(project):
    for name in "evals/evals.yaml", "evals/deep/b.evals.yaml", "evals/other.yaml", "evals/.github/evals.yaml":
        project.write(name, manifest(case(name, "ok", OK)))
    assert set(project.check().verdicts) == {"evals/evals.yaml", "evals/deep/b.evals.yaml"}
    project.write("twin.yaml", project.read("evals/evals.yaml"))
    assert "already used" in project.check(None, "evals", "twin.yaml").output


def test_nothing_changes_after_loading(project):
    [suite] = manifests.load([project.write("evals.yaml", manifest(case("a", "x", {"similarity": "x"})))])
    [loaded] = suite.cases
    for frozen, name in (suite, "name"), (suite.target.target, "env"), (loaded, "id"), (loaded.checks[0], "severity"):
        with pytest.raises(AttributeError):
            setattr(frozen, name, None)
    strict = loaded.overridden(None, 3, strict=True)
    assert [(c.repeat, c.checks[0].severity) for c in (loaded, strict)] == [(1, "soft"), (3, "gate")]


def test_a_check_that_is_written_again_has_its_own_line_and_type(project):
    project.write(
        "evals.yaml",
        """
        target: {python: "agent:echo"}
        cases:
          - {id: passed/number, input: '{"n": 1}', checks: [{json_path: n, equals: 1}]}
          - {id: failed/text, input: '{"n": 1}', checks: [{json_path: n, equals: "1"}]}
          - {id: passed/again, input: '{"n": 1}', checks: [{json_path: n, equals: 1}]}
        """,
    )
    result = project.check()
    result.assert_ids_are_verdicts()
    assert [case["trials"][0]["checks"][0]["line"] for case in result.cases.values()] == [3, 4, 5]


def test_a_rows_turns_that_are_only_text(project):
    project.write_lines("rows.jsonl", [{"turns": ["a", "b"]}])
    entry = {"id": "talk", "dataset": "rows.jsonl", "turns": "{{ turns }}", "checks": ["succeeded"]}
    output = project.check({"target": {"python": "agent:echo"}, "cases": [entry]}).output
    assert 'rows.jsonl:1: turns: each turn is an object, such as {"input": "Hello"} (used at' in output
