"""Each trial's copy of a folder, and the `command` check."""

import os
import sys

import pytest
from support.project import OK, case, manifest, posix_only
from support.worlds import KINDS, NOTHING, messages, shop

from ci_eval import limits
from ci_eval.system.folders.source import Source
from ci_eval.system.folders.walking import Unusable


def coder(*cases, **keys):
    return shop(*cases, **{"agent": "command", "hooks": None, "files": "repo", **keys})


def python(code):
    return {"command": [sys.executable, "-c", code]}


@pytest.mark.parametrize("agent", KINDS)
def test_each_trial_starts_afresh(project, agent):
    code = "with open(Path(folder, 'a.py'), 'a') as file: file.write('two')"
    suite = coder(case("passed", code, {"changes": {"files.a.py": "one\ntwo"}}, repeat=3), agent=agent)
    project.check(suite).assert_ids_are_verdicts()
    assert project.read("repo/a.py") == "one\n"


def test_an_agent_that_is_never_told_of_the_folder(project):
    outcome = project.check(coder(case("errored", "ok", NOTHING), target={"http": "http://127.0.0.1:1"}))
    outcome.assert_ids_are_verdicts()
    assert "never told where the folder is" in outcome.stdout


@posix_only
def test_no_link_leads_outside(project):
    secret = project.write("outside/secret.txt", "hidden text")
    links = {"file": secret, "folder": "../outside", "loop": "loop", "inside": project.root / "repo/a.py", "self": "."}
    for name, target in links.items():
        os.symlink(target, project.root / "repo" / name)
    outcome = project.check(
        coder(
            case("passed/through", "Path('inside').write_text('two')", {"changes": {"files.a.py": "two"}}),
            case("failed/made", f"os.symlink({str(secret)!r}, 'f'); os.symlink({str(secret.parent)!r}, 'd')", NOTHING),
            case(
                "errored/swapped",
                "import shutil; shutil.rmtree(folder); os.symlink(HERE / 'outside', folder); note('link', folder)",
                NOTHING,
            ),
            case("errored/removed", "import shutil; shutil.rmtree(folder)", NOTHING),
        )
    )
    outcome.assert_ids_are_verdicts({"errored/swapped": "replaced by a link", "errored/removed": "cannot be read"})
    assert outcome.run("passed/through")["state"]["files"].keys() == {"a.py", "inside", "loop", "self"}
    assert "leaves out 2 links to outside it: file, folder." in outcome.stdout
    assert "hidden text" not in project.read("report.json") and secret.exists() and project.read("repo/a.py") == "one\n"
    assert not os.path.lexists(project.read("link").strip())


def test_git_is_copied_but_its_files_are_no_part_of_the_state(project):
    project.write("repo/.git/HEAD", "main")
    project.write("repo/linked/.git", "gitdir: /elsewhere")
    code = "assert not os.listdir('linked'); reply = Path('.git/HEAD').read_text(); Path('.git/index').write_text('x')"
    project.check(coder(case("passed", code, NOTHING, {"exact": "main"}))).assert_ids_are_verdicts()


@posix_only
def test_odd_files(project):
    contents = {"image.bin": b"\0\1", "latin.txt": b"caf\xe9", "crlf.txt": b"a\r\n", "long.txt": b"a" * 2**21}
    contents |= {"a b/é\n.txt": b"x", os.fsdecode(b"\xff.txt"): b"x", "locked/read-only": b"x"}
    for name, data in contents.items():
        project.write(f"repo/{name}", data)
    project.write("repo/run.sh", "#!/bin/sh\ntrue\n").chmod(0o555)
    (project.root / "repo/locked/read-only").chmod(0o444)
    edit = "p = Path({!a}); p.write_bytes(p.read_bytes()[:-2] + b'\\xe8\\n')"
    cases = [case(f"failed/{n}", edit.format(name), NOTHING) for n, name in enumerate(contents)]
    cases += [
        case("failed/line-ends", "Path('crlf.txt').write_bytes(b'a\\n')", NOTHING),
        case("failed/pipe", "os.mkfifo('pipe')", NOTHING),
        case("passed/modes", "assert os.stat('locked/read-only').st_mode & 0o200", NOTHING, {"command": "./run.sh"}),
        case("passed/locks", "os.chmod('locked', 0o500)", NOTHING),
    ]
    project.check(coder(*cases), "--html", "page.html", "--markdown", "comment.md").assert_ids_are_verdicts()
    assert not any(map(os.path.exists, project.read("folders").splitlines()))


def test_limits(project, monkeypatch):
    with open(project.root / "repo/huge", "wb") as file:
        file.truncate(limits.FOLDER_BYTES + 1)
    outcome = project.check(coder(case("a", "", NOTHING)))
    assert outcome.code == 2 and "evals.yaml:" in outcome.output and "20,000 files and 256 MiB" in outcome.output
    (project.root / "repo/huge").unlink()
    outcome = project.check(coder(case("errored", f"open('huge', 'wb').truncate({limits.FOLDER_BYTES + 1})", NOTHING)))
    outcome.assert_ids_are_verdicts()
    assert "256 MiB" in outcome.stdout
    monkeypatch.setattr(limits, "FOLDER_FILES", 1)
    project.write("repo/b.py", "")
    with pytest.raises(Unusable, match="limit of 1 files"):
        Source(str(project.root / "repo"))


@pytest.mark.parametrize("name", ["missing", "repo/a.py"])
def test_files_must_be_a_folder(project, name):
    outcome = project.check(coder(case("a", "", NOTHING), files=name))
    assert outcome.code == 2 and "evals.yaml:" in outcome.output and name in outcome.output


def test_a_state_cannot_hide_the_files(project):
    project.check(
        shop(case("errored", "", NOTHING, context={"start": {"files": 1}}), files="repo")
    ).assert_ids_are_verdicts()


def test_a_file_that_the_agent_writes_does_not_replace_it_or_a_hook(project):
    turns = [{"input": "Path('shop.py').write_text('print({})')"}, {"input": "s['n'] = 1"}]
    checks = [OK, {"changes": {"n": 1}, "ignore": "files"}]
    project.check(coder({"id": "passed", "turns": turns, "checks": checks}, hooks="command")).assert_ids_are_verdicts()


@posix_only
def test_only_a_script_is_found_beside_the_manifest(project):
    project.write("shop.db", "precious")
    target = {"command": ["env", "A=1", sys.executable, "shop.py", "agent"], "stdin": "json"}
    suite = coder(case("passed", "", NOTHING, world={"setup": {"command": "rm -f shop.db"}}), target=target)
    project.check(suite).assert_ids_are_verdicts()
    assert project.has("shop.db")


@posix_only
def test_command_check(project, clock):
    project.write("hidden.sh", "#!/bin/sh\ngrep -q two a.py\n").chmod(0o755)
    project.write("only-here.py", "")
    edit = "Path('a.py').write_text('two')"
    stall = f"import runpy; runpy.run_path({str(project.root / 'agent.py')!r})['stall']()"
    outcome = project.check(
        coder(
            case("passed/hidden", edit, {"command": "./hidden.sh"}),
            case("failed/hidden", "", {"command": "./hidden.sh"}),
            case("failed/arguments-are-the-trials", "", {"command": "test -f only-here.py"}),
            case("passed/after-the-state", "", python("open('made', 'w')"), NOTHING),
            case("failed/says-why", "", python("print('2 failed'); raise SystemExit(3)")),
            case("errored/missing", "", {"command": "no-such-program"}),
            case("errored/hangs", "", python(stall)),
            case("errored/crash", "1 / 0", python("")),
            case("passed/any", "", {"any_of": [{"command": ["false"]}, {"command": ["true"]}]}),
            case("warned/soft", "", OK, {"command": ["false"], "severity": "soft"}),
            concurrency=1,
        )
    )
    outcome.assert_ids_are_verdicts(
        {"errored/missing": "not on PATH", "errored/hangs": "timed out", "errored/crash": "division by zero"}
    )
    assert "code 3" in (message := messages(outcome, "failed/says-why")) and message.endswith("2 failed")
    again = project.check(None, "--replay", "report.json", report="again.json")
    assert again.verdicts["passed/hidden"] == "errored" and "cannot be graded again" in again.stdout


def test_command_check_without_a_world(project):
    suite = manifest(case("passed", "ok", python("open('called')")))
    project.check(suite).assert_ids_are_verdicts()
