"""Which commands may start a Python that cannot be watched."""

import shlex

import pytest

from ci_eval.worker.watched.command_lines import may_hide_calls

HIDING = [
    *("python -I a.py", "/usr/bin/python3.12 -uEc pass", "python -X utf8 -W ignore -S -m a", "uv run python -I a.py"),
    *("env PYTHONPATH=src pytest", "env -i python a.py", "env -u PYTHONPATH ./run", "sh -c 'cd a && python -I b.py'"),
    *("bash -lc 'export PYTHONPATH=src; ./run'", "sh -c 'unset PYTHONPATH; python a.py'", "sh -c '\"$PYTHON\" -S a'"),
]
HARMLESS = [
    *("python a.py -I", "python -m a -S", "python -c pass -E", "python -Werror::ImportWarning -s a.py", "gcc -I a -E"),
    *("grep python -I a", "git commit -m 'python -I'", "env PYTHONPATH=a node b.js", "sh -c 'PYTHONPATH=a echo b'"),
    *("sh -c 'PYTHONPATH=src:$PYTHONPATH python a.py'", "env A=b python a.py", ""),
]


@pytest.mark.parametrize(("lines", "expected"), [(HIDING, True), (HARMLESS, False)])
def test_as_words_and_as_a_shell_line(lines, expected):
    assert [line for line in lines if may_hide_calls(line, is_shell_line=True) != expected] == []
    assert [line for line in lines if may_hide_calls(shlex.split(line), is_shell_line=False) != expected] == []


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("echo 'To debug: PYTHONPATH=. python -I a.py' >&2", False),
        ("echo 'PYTHONPATH=. python a.py' | sh", True),
        ('if [ -z "$PYTHONPATH" ]; then export PYTHONPATH=src; else export PYTHONPATH="src:$PYTHONPATH"; fi', False),
        ('if [ -z "$PYTHONPATH" ]; then export PYTHONPATH=src; else export PYTHONPATH=lib; fi', True),
    ],
)
def test_only_what_a_script_does_counts(tmp_path, script, expected):
    (tmp_path / "run").write_text(f"#!/bin/sh\n{script}\npython a.py\n")
    assert may_hide_calls(["./run"], is_shell_line=False, folder=tmp_path) == expected
