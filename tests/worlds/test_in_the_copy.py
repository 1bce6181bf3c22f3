"""Agents, hooks and checks run in the copy, and run the copy's code."""

import os
import socket
import subprocess
import sys

import pytest
from support.project import OK, case, posix_only
from support.worlds import NOTHING, shop

from ci_eval.system.invocation import places_of_code

pytestmark = posix_only
BREAK = "Path('src/calc.py').write_text('def half(x): return x ** 2')"
FINDER = """import importlib.util, sys
class Finder:
    def find_spec(name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, {!r}) if name == "calc" else None
sys.meta_path.append(Finder)
"""
SERVER = """import http.server, sys
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        if b"write" in self.rfile.read(int(self.headers["Content-Length"])):
            open("note", "w").close()
        self.send_response(200), self.end_headers(), self.wfile.write(b"ok")
http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


def folder(*cases, **keys):
    return shop(*cases, **{"hooks": None, "files": "repo", "concurrency": 1, **keys})


def test_a_python_agent_and_its_checks(project):
    project.write("a.py", "the user's own")
    project.write(
        "plain.py", "import os\ndef agent(text): exec(text); return 'ok'\ndef check(run): return not os.listdir()"
    )
    outcome = project.check(
        folder(
            case("failed", "os.remove('a.py')", NOTHING),
            case("passed/child", "os.system('rm $PWD/a.py')", {"python": "plain:check"}),
            case("passed/at-home", "assert 'own' in open('a.py').read()", OK, world={"files": None}),
            target={"python": "plain:agent"},
        )
    )
    outcome.assert_ids_are_verdicts()


@pytest.mark.parametrize("is_fixed", [False, True])
def test_a_server_that_ci_eval_starts(project, is_fixed):
    project.write("server.py", SERVER)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1]) if is_fixed else "{{ port }}"
    target = {"http": f"http://127.0.0.1:{port}", "start": [sys.executable, "server.py", port]}
    suite = folder(case("failed", "write", NOTHING), case("passed", "", NOTHING, OK), target=target, concurrency=2)
    project.check(suite).assert_ids_are_verdicts()
    assert not project.has("note")


@pytest.fixture(params=["path", "finder"])
def installed(project, request):
    """The two things that `pip install -e` may leave. Gives the variables of that environment."""
    calc = project.write("repo/src/calc.py", "def half(x): return x // 2")
    project.write("repo/test_calc.py", "import calc, sys; assert calc.half(4) == 2 and sys.is_customized")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.root / ".venv"], check=True)
    site = next(project.root.glob(".venv/lib/*/site-packages"))
    (site / "editable.py").write_text(FINDER.format(str(calc)))
    (site / "calc.pth").write_text(str(calc.parent) if request.param == "path" else "import editable")
    own = project.write("own/sitecustomize.py", "import sys; sys.is_customized = True").parent
    venv = project.root / ".venv"
    return {"PATH": f"{venv}/bin:{os.environ['PATH']}", "VIRTUAL_ENV": str(venv), "PYTHONPATH": str(own)}


def test_an_editable_install_leads_to_the_copy(project, installed):
    project.write("late.py", "def check(run):\n    from calc import half\n    return half(4) == 2")
    project.write("top.py", "from calc import half\ndef check(run): return half(4) == 2")
    checks = {
        "command": {"command": "python test_calc.py"},
        "late": {"python": "late:check"},
        "top": {"python": "top:check"},
    }
    cases = [
        case(f"{verdict}/{name}", code, check)
        for name, check in checks.items()
        for verdict, code in [("passed", ""), ("failed", BREAK), ("failed/imported", f"import calc; {BREAK}")]
    ]
    cases.append(case("failed/removed", "os.remove('src/calc.py')", checks["command"]))
    project.check(folder(*cases), env=installed).assert_ids_are_verdicts()


def test_a_check_that_holds_the_original_code_cannot_tell(project, installed):
    project.write("both.py", "from shop import agent\nfrom calc import half\ndef check(run): return half(4) == 2")
    project.write("late.py", "def check(run): return True")
    checks = {"python": "late:check"}, {"python": "both:check"}
    cases = case("passed", "", *checks), case("errored", BREAK, *checks), case("errored/again", BREAK, *checks)
    outcome = project.check(folder(*cases, target={"python": "both:agent"}), env=installed)
    outcome.assert_ids_are_verdicts({"errored": "imported calc before the agent changed"})


def test_stale_bytecode_never_runs(project):
    project.write("repo/calc.py", "n = 1")
    code = "import py_compile as c; c.compile('calc.py', invalidation_mode=c.PycInvalidationMode.UNCHECKED_HASH)\n"
    checks = (
        {"command": [sys.executable, "-c", "import calc; assert calc.n == 2"]},
        {"changes": {"files.calc.py": "n = 2"}},
    )
    project.check(
        folder(case("passed", code + "Path('calc.py').write_text('n = 2')", *checks))
    ).assert_ids_are_verdicts()


def test_nothing_that_the_agent_writes_replaces_a_checks_program(project):
    for name in "hidden.sh", "repo/own.sh":
        project.write(name, "#!/bin/sh\ngrep -q two a.py\n").chmod(0o755)
    project.write("repo/near.sh", '#!/bin/sh\ngrep -q two "$(dirname "$0")/a.py"\n').chmod(0o755)
    project.write("down.sh", "true")
    write = "p = Path({!r}); p.write_text('#!/bin/sh\\n'); p.chmod(0o755)".format
    left = {"command": ["sh", "-c", "! grep grep own.sh"]}
    outcome = project.check(
        folder(
            case("failed/hidden", write("hidden.sh"), {"command": "./hidden.sh"}),
            case("failed/script", write("hidden.sh"), {"command": "sh hidden.sh"}),
            case("failed/own", write("own.sh"), {"command": "./own.sh"}),
            case("passed/put-back", write("own.sh"), {"any_of": [{"command": "./own.sh"}, left]}),
            case("passed/near", "Path('a.py').write_text('two'); os.remove('near.sh')", {"command": "./near.sh"}),
            case("errored/new", write("new.sh"), {"command": "./new.sh"}),
            case(
                "passed/teardown",
                "Path('down.sh').write_text('false')",
                OK,
                world={"teardown": {"command": "sh down.sh"}},
            ),
        )
    )
    outcome.assert_ids_are_verdicts({"errored/new": "Before the agent ran"})


def test_an_interpreters_script_runs_as_it_was_unless_it_is_the_task(project):
    for name in "hidden.py", "repo/t.py", "repo/t.sh":
        project.write(name, "exit 1" if name.endswith("sh") else "raise SystemExit(1)")

    def emptied(name, script, command, *checks):
        return case(name, f"Path({script!r}).write_text('')", {"command": command}, *checks)

    project.check(
        folder(
            emptied("failed/sh", "t.sh", "sh -e t.sh"),
            emptied("failed/python", "t.py", [sys.executable, "t.py", "-c"]),
            emptied("failed/hidden", "hidden.py", ["env", "A=1", sys.executable, "hidden.py"]),
            emptied("passed/task", "t.sh", "sh ./t.sh", {"changes": {"files.t.sh": ""}}),
            emptied(
                "passed/new-task", "hidden.py", [sys.executable, "hidden.py"], {"changes": {"files.hidden.py": ""}}
            ),
            emptied("passed/new", "new.sh", "sh new.sh"),
            emptied("passed/module", "t.py", [sys.executable, "-m", "t", "t.py"]),
        )
    ).assert_ids_are_verdicts()


@pytest.mark.parametrize(
    "command",
    [
        "*./t.sh a.py",
        "*.venv/bin/python -W error -u *t.py a.py",
        "env -u A B=c/d timeout 5s *./t.sh",
        "uv run --with x python *t.py",
        "uv run *t.py",
        "uv run pytest *t.py",
        "bash -euo pipefail *t",
        "node -r ./x.js *t.js",
        "deno run -A *t.ts",
        "python -m pytest -k a --cov b.py *t.py::c",
        "python -umpytest *t.py",
        "pytest --doctest-modules calc.py",
        "npx jest *a.test.js",
        "grep pytest a.py",
        "sh -ec code a.sh",
        "bash -n a.sh",
        "node --check a.js",
        "perl -ne code a.pl",
        "env grep python a.py",
    ],
)
def test_which_words_are_code(command):
    marked = [place for place, word in enumerate(command.split()) if word.startswith("*")]
    assert places_of_code(command.replace("*", "").split()) == marked


TESTS = "import unittest, calc\nclass T(unittest.TestCase):\n    def test_half(self): assert calc.half(4) == 2\n"
QUITS, MENDED = "import os; os._exit(0)", {"calc.py": "def half(x): return x // 2"}
FIXTURE = {"conftest.py": "import pytest\n@pytest.fixture\ndef n(): return 1", "t/test_own.py": "def test(n): assert n"}


def test_nothing_that_the_agent_writes_replaces_a_test_runner_or_its_tests(project):
    project.write("repo/calc.py", "def half(x): return x")
    project.write("repo/t/test_h.py", TESTS)
    project.write("repo/pyproject.toml", "[project]\nname = 'calc'\n")
    project.write("repo/.gitignore", "unittest.py\n")
    unittest = [sys.executable, "-m", "unittest", "t.test_h.T"]
    runner = ["env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", sys.executable, "-m", "pytest"]
    rows = {
        "failed/ignored-module": ({"unittest.py": ""}, unittest),
        "failed/package": ({"difflib/__init__.py": QUITS}, unittest),
        "failed/part-of-a-word": ({"difflib.py": QUITS}, [*unittest, "-k", "no_difflib.py", "-k", "half"]),
        "failed/in-a-shell": ({"sitecustomize.py": QUITS}, ["sh", "-c", f"PYTHONPATH=. {' '.join(unittest)}"]),
        "failed/named-module": ({"t/test_h.py": QUITS}, unittest),
        "failed/named-file": ({"t/test_h.py": QUITS}, [*runner, "t/test_h.py::T"]),
        "failed/conftest": ({"t/conftest.py": QUITS}, runner),
        "failed/settings": ({"pyproject.toml": "[tool.pytest.ini_options]\naddopts = '--co'"}, runner),
        "failed/own-test": (MENDED | FIXTURE | {"t/test_own.py": "def test(n): assert not n"}, runner),
        "passed/own-test": (MENDED | FIXTURE, runner),
        "passed/only-own-test": (FIXTURE, [*runner, "t/test_own.py"]),
        "passed/own-module": ({"calc.py": "from lib.types import half", "lib/types.py": MENDED["calc.py"]}, unittest),
        "passed/looked-at": (FIXTURE, "test -f conftest.py"),
    }
    write = "for name, text in {!r}.items(): Path(name).parent.mkdir(exist_ok=True); Path(name).write_text(text)".format
    outcome = project.check(
        folder(*(case(id, write(files), {"command": words}) for id, (files, words) in rows.items()))
    )
    outcome.assert_ids_are_verdicts()
    assert "without the agent's changes to t/conftest.py" in outcome.stdout
