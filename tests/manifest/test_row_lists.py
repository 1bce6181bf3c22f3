"""Rows that give their own turns and checks, and cases that leave out the shared ones."""

import csv
import io
import json

import jsonschema
import pytest
from support.project import OK, case, manifest

from ci_eval.manifest.definitions import json_schema

EACH_FORM = pytest.mark.parametrize("form", ["jsonl", "json", "yaml", "csv"])
OWN_CHECKS = {"input": "{{ q }}", "checks": "{{ checks }}"}


def as_file(form, rows):
    """The second row is on line 3 in every form."""
    lines = [json.dumps(row) for row in rows]
    if form == "csv":
        table = csv.writer(text := io.StringIO())
        table.writerow(rows[0])
        table.writerows([c if c is None or isinstance(c, str) else json.dumps(c) for c in row.values()] for row in rows)
        return text.getvalue().encode()
    joined = {"jsonl": "\n" + "\n".join(lines), "json": "[\n" + ",\n".join(lines) + "]"}
    return joined.get(form, "# rows\n" + "".join(f"- {line}\n" for line in lines)).encode()


@pytest.fixture
def suite(project):
    def suite(form, rows, keys, **top):
        project.write(f"d.{form}", as_file(form, rows))
        return manifest({"id": "row", "dataset": f"d.{form}", **keys}, **top)

    return suite


def kinds(checks):
    return [check.kind for check in checks]


@EACH_FORM
def test_each_row_is_gated_by_its_own(project, suite, form):
    def row(id, first, last):
        return {"id": id, "turns": [{"input": "a", "checks": [{"exact": first}]}, {"input": "{{ id }}"}], "then": last}

    rows = [row("passed", "a", [{"exact": "{{ id }}"}]), row("failed/turn", "b", []), row("failed/case", "a", "json")]
    content = suite(form, rows, {"id": "{{ id }}", "turns": "{{ turns }}", "checks": "{{ then }}"})
    jsonschema.validate(content, json_schema())
    outcome = project.check(content)
    outcome.assert_ids_are_verdicts()
    assert len(outcome.cases) == 3 and outcome.run("passed")["reply"] == "{{ id }}"


@EACH_FORM
def test_item_of_checks_is_one_or_many_or_none(load, suite, form):
    rows = [{"q": "x", "more": more} for more in (OK, ["json", OK], "json", [], "", None)]
    content = suite(form, rows, {"input": "{{ q }}", "checks": ["succeeded", "{{ more }}"]})
    jsonschema.validate(content, json_schema())
    assert [kinds(c.checks)[1:] for c in load(content)] == [["exact"], ["json", "exact"], ["json"], [], [], []]


@EACH_FORM
@pytest.mark.parametrize(
    ("checks", "cause"),
    [
        ([], '"checks" is blank, which leaves the row with no gate'),
        (None, '"checks" is blank, which leaves the row with no gate'),
        ([{"contians": "a"}], 'unknown check "contians"'),
        ([{"length": {"max": "many"}}], "expected a whole number"),
        ([{"judge": "Is kind."}], "needs a `judge`"),
        ([{"changes": {}}], "needs a `world`"),
        ('[{"exact": "a"', '"checks" holds'),
        ('[{"exact": "a", "exact": "b"}]', 'the key "exact" is repeated'),
    ],
)
def test_mistake_in_checks_names_its_row(load, suite, form, checks, cause):
    rows = [{"q": "x", "checks": [OK]}, {"q": "x", "checks": checks}]
    message = load(suite(form, rows, OWN_CHECKS, checks=["succeeded"]))
    assert message.startswith(f"d.{form}:3: ") and cause in message and "used at evals.yaml:" in message


@EACH_FORM
@pytest.mark.parametrize(
    ("turns", "cause"),
    [
        ([], "turns: "),
        ("", 'turns: "turns" is blank'),
        (None, 'turns: "turns" is blank'),
        ([{"inptu": "a"}], 'unknown key "inptu"'),
        ([{"input": "a", "checks": ["jsno"]}], 'unknown check "jsno"'),
        ([{"input": "a", "checks": None}], "the case has no checks"),
    ],
)
def test_mistake_in_turns_names_its_row(load, suite, form, turns, cause):
    rows = [{"n": "1", "turns": [{"input": "a", "checks": [OK]}]}, {"n": "2", "turns": turns}]
    message = load(suite(form, rows, {"turns": "{{ turns }}"}))
    assert message.startswith(f"d.{form}:3: ") and cause in message


def test_repeated_key_in_a_json_line(load, project):
    project.write("d.jsonl", '{"q": "x", "checks": [{"not_contains": "a", "not_contains": "b"}]}')
    assert 'the key "not_contains" is repeated' in load(manifest({"id": "a", "dataset": "d.jsonl", **OWN_CHECKS}))


def test_decimal_in_a_cell_keeps_its_spelling(load, suite):
    [found] = load(suite("csv", [{"q": "x", "checks": '[{"exact": 1.10}]'}], OWN_CHECKS))
    assert found.checks[0].value == "1.10"


@pytest.mark.parametrize("kind", ["tool_called", "tool_not_called", "only_tools"])
@pytest.mark.parametrize("cell", [["refund", "cancel"], "refund, cancel"])
def test_several_tools_in_a_text_cell_are_no_name(load, suite, kind, cell):
    content = suite("csv", [{"q": "x", "tools": cell}], {"input": "{{ q }}", "checks": [{kind: "{{ tools }}"}]})
    assert "expected a tool's name or a list" in load(content) and "| json" in load(content)


def test_case_leaves_out_the_shared_checks(load):
    cases = load(manifest(case("a", "x", OK, inherit=False), case("b", "x", OK, inherit=True), checks=["json"]))
    assert [kinds(found.checks) for found in cases] == [["exact"], ["exact", "json"]]
    assert "the case has no checks" in load(manifest(case("a", "x", inherit=False), checks=["json"]))


def test_rows_need_no_column_for_checks_that_they_leave_out(load, suite):
    content = suite("csv", [{"q": "x", "checks": OK}], OWN_CHECKS | {"inherit": False}, checks=[{"exact": "{{ a }}"}])
    assert [kinds(found.checks) for found in load(content)] == [["exact"]]
