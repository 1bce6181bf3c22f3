"""What a folder costs in memory, and what is left of it on disk."""

import os
import shutil
import tempfile
import tracemalloc

from support.project import OK, case, eventually, posix_only
from support.worlds import NOTHING, messages, shop

from ci_eval.system import scratch
from ci_eval.system.folders.copies import Copy
from ci_eval.system.folders.source import Source


def test_unchanged_text_is_not_held(project):
    for number in range(40):
        project.write(f"repo/{number}.txt", "a" * 500_000)
    tracemalloc.start()
    copy = Copy(Source(str(project.root / "repo")), lambda name: False)
    states = copy.read(), copy.read()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    copy.remove()
    assert states[0] == states[1] and peak < 5_000_000


def test_checks_still_see_the_text_of_a_large_folder(project):
    project.write("repo/large.txt", "a" * 100_000)
    project.write("repo/data.json", '{"word": "one"}')
    project.write("reads.py", "def check(run): return run['state']['files']['a.py'] == 'one\\n'")
    paths = ["state.files.a.py", "state.files['a.py']", "state.files.*", "state.files", "state", "state['files']"]
    edit = "Path('a.py').write_text('two'); Path('made').write_text('four')"
    suite = shop(
        *(case(f"failed/{n}", "", {"not_contains": "one", "of": path}) for n, path in enumerate(paths)),
        case("passed/python", "", {"python": "reads:check"}),
        case("failed/edit", edit, NOTHING, context={"setup": "Path('made').write_text('three')"}),
        case("passed/later", "", OK),
        files="repo",
    )
    outcome = project.check(suite)
    outcome.assert_ids_are_verdicts()
    assert '"one\\n" → "two"' in (message := messages(outcome, "failed/edit")) and '"three" → "four"' in message
    # A replay must not search a digest.
    suite["cases"] = [case("passed/later", "", {"not_contains": "one", "of": paths[0]})]
    assert project.check(suite, "--replay", "report.json", report="again.json").verdicts == {"passed/later": "errored"}


@posix_only
def test_very_deep_folders_cost_one_trial(project, tmp_path_factory):
    temporary, deep = tmp_path_factory.mktemp("tmp"), "for _ in range(1200): os.mkdir('deeper'); os.chdir('deeper')"
    suite = shop(case("errored", deep, NOTHING), case("passed", "", NOTHING), hooks=None, files="repo")
    project.check(suite, env={"TMPDIR": str(temporary)}).assert_ids_are_verdicts({"errored": "100 levels deep"})
    assert os.listdir(temporary) == []


@posix_only
def test_the_next_run_removes_only_what_a_dead_run_left(project, tmp_path_factory, monkeypatch):
    temporary = tmp_path_factory.mktemp("tmp")
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    project.write("evals.yaml", shop(case("a", "hang()", OK), hooks=None, files="repo"))
    run = project.start("check", env={"TMPDIR": str(temporary)})
    eventually(lambda: project.has("hanging"))
    scratch.remove_abandoned()
    [left] = temporary.iterdir()
    assert list(left.glob("*/files/a.py"))
    run.kill()
    run.communicate()
    shutil.copytree(left, temporary / "ci-eval-saved")
    (temporary / "ci-eval-mine").mkdir()
    project.check(shop(case("passed", "", OK)), env={"TMPDIR": str(temporary)}).assert_ids_are_verdicts()
    assert sorted(os.listdir(temporary)) == ["ci-eval-mine", "ci-eval-saved"]
