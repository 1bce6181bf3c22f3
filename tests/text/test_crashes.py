"""The output is that of real crashes, with shorter paths and stacks."""

import pytest

from ci_eval.text.crashes import cause_in

NODE = "/app/a.js:1\nthrow new Error(why)\n      ^\n\n{}\n\nNode.js v20.20.2\n".format
PYTHON = 'Traceback (most recent call last):\n  File "a.py", line 2, in <module>\n    go()\n    ~~^^\n{}\n'.format
RUST = "\nthread 'main' (38) panicked at a.rs:1:58:\nno order 7\n{}\n".format
NPM_LOG = "npm error A complete log of this run can be found in: /logs/debug-0.log\n"
CRASHES = {
    "node": (NODE("TypeError: no order 7\n    at f (/app/a.js:1:71)"), "TypeError: no order 7"),
    "node, with a code": (
        NODE("Error [ERR_X]: Cannot find 'nope'\n    at f (node:esm:873:9) {\n  code: 'ERR_X'\n}"),
        "Error [ERR_X]: Cannot find 'nope'",
    ),
    "node, with a cause": (
        NODE("TypeError: fetch failed\n    at f {\n  [cause]: Error: ECONNREFUSED\n      at g {\n    errno: 1\n  }\n}"),
        "TypeError: fetch failed [cause]: Error: ECONNREFUSED",
    ),
    "node, an event": (NODE("Error: gone\nEmitted 'error' event on Socket instance at:\n    at f"), "Error: gone"),
    "node, no Error": (NODE("out of cheese\n(Use `node --trace-uncaught ...` to show where)"), "out of cheese"),
    "python, chained": (
        PYTHON("KeyError: 'id'\n\nThe above exception was the direct cause:\n") + PYTHON("shop.Closed: until 9"),
        "shop.Closed: until 9",
    ),
    "python, many lines": (PYTHON("ValueError: bad\na\n  b\nc\n  see the docs"), "ValueError: bad a b … see the docs"),
    "python, a group": (
        '  + Exception Group Traceback (most recent call last):\n  |   File "b.py", line 1, in <module>\n'
        "  | ExceptionGroup: tasks failed (1 sub-exception)\n  +-+-- 1 --\n    | ValueError: no order 7\n    +----\n",
        "ValueError: no order 7",
    ),
    "python, after an error that it got past": (PYTHON("KeyError: 1") + "gave up", "KeyError: 1 gave up"),
    "java": (
        'Exception in thread "main" a.Failed: no order\n\tat A.main(A.java:1)\n'
        "Caused by: java.io.IOException: gone\n\tat A.read(A.java:2)\n\t... 1 more\n",
        'Exception in thread "main" a.Failed: no order Caused by: java.io.IOException: gone',
    ),
    "rust": (
        RUST("note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace"),
        "thread 'main' (38) panicked at a.rs:1:58: no order 7",
    ),
    "rust, with a stack": (
        RUST("stack backtrace:\n   0: a::main\n      at a.rs:1:5\nnote: run with `RUST_BACKTRACE=full` for more."),
        "thread 'main' (38) panicked at a.rs:1:58: no order 7",
    ),
    "shell": ("starting\na.sh: line 3: nosuch: command not found\n", "a.sh: line 3: nosuch: command not found"),
    "npm's own": (f'npm error Missing script: "nope"\nnpm error\n{NPM_LOG}', 'Missing script: "nope"'),
    "npm, after a script": (NODE("Error: no") + f"npm error Lifecycle script `a` failed\n{NPM_LOG}", "Error: no"),
    "colour": ("\x1b[31mError: no\x1b[0m\n\x1b[90m    at f (a.js:1)\x1b[39m\n", "Error: no"),
    "nothing": ("\n", ""),
}


@pytest.mark.parametrize("name", CRASHES)
def test_cause(name):
    output, cause = CRASHES[name]
    assert cause_in(output) == cause
