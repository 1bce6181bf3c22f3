import pytest
from support.project import case, manifest, posix_only

CLEAN = 'question,the answer\n"café, ""007""\nok",007\nb,1.10\n'
FIRST = '{"question": "café, \\"007\\"\\nok", "the_answer": "007"}'.encode()


def rows(name, *checks, **keys):
    return manifest(
        case("row", "{{ question }}", *(checks or [{"contains": "{{ the_answer }}"}]), dataset=name, **keys)
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("d.csv", CLEAN.encode()),
        ("d.csv", CLEAN.replace("\n", "\r\n").encode("utf-8-sig")),
        ("d.csv", CLEAN.replace("\n", "\r").encode()),
        ("d.csv", 'sep=;\nQuestion ; The Answer;\n"café, ""007""\nok";007;\n;;\nb ; 1.10'.encode()),
        ("d.csv", ("Title,\n,\n" + CLEAN + "question,the answer\n").encode()),
        ("d.csv", ',question,the answer\n0,"café, ""007""\nok",007\n1,b,1.10\n'.encode()),
        ("d.tsv", 'question\tthe answer\n"café, ""007""\nok"\t007\nb\t1.10\n'.encode("utf-16")),
        (
            "d.jsonl",
            FIRST + b'\n\n{"Question": "b", "the_answer": 1.10}',
        ),
        (
            "d.json",
            b'[%s, {"question": "b", "the_answer": 1.10}]' % FIRST,
        ),
        ("d.json", FIRST + b'\r\n{"question": "b", "the_answer": 1.10}\r\n'),
        (
            "d.yaml",
            '- {question: "café, \\"007\\"\\nok", the_answer: 007}\n- {question: b, the_answer: 1.10}\n'.encode(),
        ),
    ],
    ids=[
        "clean",
        "excel",
        "old-mac",
        "semicolons",
        "title",
        "pandas",
        "unicode-text",
        "jsonl",
        "json",
        "lines",
        "yaml",
    ],
)
def test_as_saved(load, project, name, content):
    project.write(name, content)
    found = [(case.id, case.inputs[0], case.checks[0].value) for case in load(rows(name))]
    assert found == [("row/1", 'café, "007"\nok', ["007"]), ("row/2", "b", ["1.10"])]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("d.csv", b"question,the_answer\na,a\nb,b,b\n", "d.csv:3: 3 cells, but the header has 2"),
        ("d.csv", b'question,the_answer\na,a\n"b,b\nc,c\n', "d.csv:3: a quote is misplaced or not closed"),
        ("d.csv", b"question,the_answer\na, \n", 'd.csv:2: "the_answer" is blank, which leaves the row with no gate'),
        ("d.csv", b"question,the_answr\na,a\n", 'd.csv:1: no column "the_answer". Did you mean "the_answr"?'),
        ("d.csv", b"question,question,the_answer\na,b,c\n", 'd.csv:1: two columns are named "question"'),
        ("d.csv", b"question,the_answer\n", "d.csv: has no rows"),
        ("d.csv", b"Where is it?,sent\nWhen?,now\n", 'has no header, add a first line such as "question,the'),
        ("d.csv", b"", "d.csv: is empty"),
        ("d.csv", "question,the_answer\ncafé,a\n".encode("cp1252"), "d.csv:2: not UTF-8"),
        ("d.xlsx", b"PK", "Save a workbook as CSV"),
        ("d.jsonl", b'{"question": "a", "the_answer": "a"}\n{"question"\n', "d.jsonl:2: not valid JSON"),
        (
            "d.jsonl",
            b'{"question": "a", "the_answer": "a"}\n{"the_answer": "a"}\n',
            'd.jsonl:2: input: the row has no "question"',
        ),
        ("d.jsonl", b'[\n{"question": "a"}\n]', "one whole object on each line"),
        ("d.json", b'[{"question": "a"}\n{}]', "d.json:2: not valid JSON"),
        ("d.yaml", "- question:\xa0a\n  the_answer: b".encode(), "no-break space"),
        ("d.yaml", b"- question: Note: a", 'Put text that holds ": " in quotes'),
        ("d.json", b'["a"]', "d.json:1: expected an object"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_mistake(load, project, name, content, message):
    project.write(name, content)
    assert message in load(rows(name))


def test_gate_that_every_case_has_does_not_cover_a_blank_row(load, project):
    project.write("d.csv", "question,need,avoid\na,a,\nb,,\n")
    content = rows("d.csv", {"contains": "{{ need }}"}, {"not_contains": "{{ avoid }}"}) | {"checks": ["succeeded"]}
    assert load(content).startswith("d.csv:3:")


def test_types_patterns_and_one_pass(load, project):
    project.write("d.csv", "question,n,flag,text,skip\n{{ n }},3,TRUE,a.b/(,later\n")
    checks = [{"max_tool_calls": "{{ n | json }}"}, {"json_path": "a", "equals": ["{{ flag | json }}", "{{ n }}"]}]
    checks += [
        {"regex": "/^{{ text }}$/i"},
        {"regex": "{{ n }}"},
        {"tool_called": "grep", "with": {"regex": "x{{ text }}"}},
    ]
    [found] = load(rows("d.csv", *checks, skip="{{ skip }}", tags=["n{{ n }}"]))
    assert (found.inputs, found.skip, found.tags) == (("{{ n }}",), "later", ("n3",))
    assert (found.checks[0].value, found.checks[1].equals, found.checks[4].with_) == (
        3,
        [True, "3"],
        {"regex": "xa.b/("},
    )
    assert found.checks[2].value.search("A.B/(") and not found.checks[2].value.search("axb/(")
    assert '"{{ column | json }}"' in load(rows("d.csv", {"max_tool_calls": "{{ n }}"}))


def test_rows_fill_turns_and_top_level_checks(load, project):
    project.write_lines("d.jsonl", [{"id": n, "user": {"name": f"u{n}"}} for n in (1, 2)])
    talk = {
        "id": "t{{ id }}",
        "dataset": "d.jsonl",
        "turns": [{"input": "I am {{ user.name }}"}],
        "context": "{{ user }}",
    }
    second = load(manifest(talk, checks=[{"contains": "{{ user.name }}"}]))[1]
    assert (second.id, second.inputs, second.context, second.checks[0].value) == (
        "t2",
        ("I am u2",),
        {"name": "u2"},
        ["u2"],
    )


@posix_only
def test_a_long_row_with_a_decimal_number_takes_little_memory(project):
    import resource

    project.write_lines("rows.jsonl", [{"q": "a" * 250, "price": 9.5}])
    project.write("evals.yaml", manifest(case("row", "{{ q }}", "succeeded", dataset="rows.jsonl")))
    outcome = project.cli("check", "--list", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30)))
    assert outcome.stdout.split() == ["row/1"]


@pytest.mark.parametrize(
    ("name", "content", "filter"),
    [("d.jsonl", '{"question": "a", "list": []}', ""), ("d.csv", "question,list\na,[]\n", "| json")],
)
def test_an_empty_list_is_blank_unless_it_forbids_every_tool(load, project, name, content, filter):
    project.write(name, content)
    checks = ({kind: f"{{{{ list {filter} }}}}"} for kind in ("contains", "tool_not_called", "only_tools"))
    [found] = load(rows(name, *checks))
    assert [(check.kind, check.value) for check in found.checks] == [("only_tools", [])]
