"""A folder that is a git repository, or that has git's rules for what to ignore."""

import os
import random
import shutil
import subprocess
import sys

import pytest
from support.project import OK, case, manifest, posix_only
from support.worlds import NOTHING, messages

from ci_eval import limits
from ci_eval.system.folders import git as repositories
from ci_eval.system.folders.copies import Copy
from ci_eval.system.folders.source import Source

pytestmark = posix_only
SIGNATURE = "Signature: 8a477f597d28d172789f06886806bc55"
GIT = "git -c user.name=a -c user.email=a@example.com"


def sh(folder, script):
    return subprocess.run(["sh", "-ec", script], cwd=folder, check=True, capture_output=True, text=True).stdout


def shell(*cases, **world):
    target = {"command": ["sh", "-ec", 'eval "$(cat)"; echo ok']}
    return manifest(*cases, target=target, world={"files": "repo", **world})


@pytest.fixture
def repo(project):
    project.write("repo/run.sh", "#!/bin/sh\n").chmod(0o755)
    sh(project.root, "git init -q --bare origin.git")
    sh(project.root / "repo", f"git init -qb main; git add .; {GIT} commit -qm one; git branch keep; git tag v1")
    sh(project.root / "repo", f"git remote add origin {project.root}/origin.git; git push -qu origin main keep")
    return project.root / "repo"


def test_nothing_in_the_copy_reaches_the_users_repositories(project, repo):
    sh(
        repo,
        f"git clone -q {project.root}/origin.git inner; git config branch.main.pushRemote {project.root}/origin.git",
    )
    sh(repo, f"git config core.worktree {repo}; git worktree add -q ../other keep")
    script = """test -z "$(git remote; git -C inner remote)"; test "$(git worktree list | wc -l)" = 1
        git push origin :keep || git push -f || git -C inner push origin :keep || git rm -qf a.py"""
    suite = shell(case("passed", script, OK, {"changes": {"files.a.py": {"$absent": True}}}))
    # As in a hook of git's.
    project.check(suite, env={"GIT_DIR": str(repo / ".git")}).assert_ids_are_verdicts()
    assert sh(project.root, "git -C origin.git for-each-ref --format='%(refname:short)'").split() == ["keep", "main"]
    assert sh(repo, "git status --short -uno; git remote") == "origin\n"


def test_each_way_to_write_a_remote():
    settings = (
        b'[core] worktree = /a\n\tbare = false\n[Remote "a]"] url = /b\\\n[c]\n[remote.b]\nurl=/d\n[include]\npath=e'
    )
    assert repositories.without_remotes(settings) == b"[core]\n\tbare = false\n"


def test_history_and_the_executable_bit_are_in_the_state(project, repo):
    sh(repo, "git init -qb main inner")
    scripts = {
        "git": "rm -rf .git",
        "git.unreadable": "rm -rf .git/objects",
        "git.branches.keep": "git branch -qD keep",
        "git.branches.main": f"{GIT} commit -q --amend -m two",
        "git.tags.v1": "git tag -d v1",
        "git.HEAD": "git checkout -q --detach",
        "git.inner": "rm -rf inner/.git",
        "executable.run.sh": "chmod -x run.sh",
        "executable.a.py": "chmod +x a.py",
    }
    new = {"files.new.sh": "\n"}
    outcome = project.check(
        shell(
            *(case(f"failed/{path}", script, NOTHING) for path, script in scripts.items()),
            case("passed/looks", "git status; git log; git gc -q", NOTHING),
            case("passed/switches", "git checkout -q keep", {"changes": {"git.HEAD": "keep"}}),
            case("passed/removes", "rm run.sh", {"changes": {"files.run.sh": {"$absent": True}}}),
            case("passed/adds", "echo > new.sh; chmod +x new.sh", {"changes": new}),
            case("failed/no-bit", "echo > new.sh", {"changes": new | {"executable.new.sh": True}}),
            case("passed/ignored", "chmod +x a.py", {"changes": {}, "ignore": "files.*.py"}),
        )
    )
    outcome.assert_ids_are_verdicts()
    for path in scripts:
        assert f"Unexpected: {path}" in messages(outcome, f"failed/{path}")


@pytest.mark.parametrize("start", ["true", "git checkout -q --detach; git branch -qD main keep; git tag -d v1"])
def test_a_commit_that_is_gone_is_a_change(project, repo, start):
    sh(repo, start)
    project.check(shell(case("failed", "rm -rf .git/objects/*", NOTHING))).assert_ids_are_verdicts()


@pytest.mark.parametrize("pack", ["true", "git pack-refs --all"])
def test_what_was_fetched_is_not_in_the_copy(project, repo, pack):
    sh(repo, f"git checkout -qb next; {GIT} commit -q --allow-empty -m gold; git push -q origin next; git fetch -q")
    sh(repo, f"git checkout -q main; git branch -qD next; git branch remotes; {pack}")
    script = 'test -z "$(git branch -r; git log --all --grep gold)"; test ! -e .git/FETCH_HEAD; git diff remotes v1 --'
    project.check(shell(case("passed", script, OK, NOTHING))).assert_ids_are_verdicts()


def test_a_git_file_is_named_if_left_out_and_is_a_change_if_new(project):
    project.write("repo/lib/.git", "gitdir: /elsewhere")
    outcome = project.check(shell(case("failed", "echo x > lib/.git", NOTHING)))
    outcome.assert_ids_are_verdicts()
    assert "leaves out 1 .git file" in outcome.stdout


def test_the_copy_keeps_times_and_a_valid_index(project, repo):
    sh(repo, "mkdir out; touch -t 200101010000 out/old out; touch -t 200201010000 a.py; git status")
    clean = {"command": "git diff-index --quiet HEAD"}
    times = {"command": ["sh", "-c", "test out/old -ot a.py && test out -ot a.py"]}
    suite = shell(case("passed", "true", clean, times), case("failed", "echo two > a.py", clean))
    project.check(suite).assert_ids_are_verdicts()


def test_a_new_cache_is_gone_before_the_checks(project):
    tag = f"mkdir {{0}}; echo '{SIGNATURE}' > {{0}}/CACHEDIR.TAG".format
    gone, turns = {"command": "test ! -e new"}, [{"input": tag("new")}, {"input": "test -d new"}]
    project.check(
        shell(
            case("failed/unsigned", "mkdir new; echo x > new/CACHEDIR.TAG", NOTHING),
            case("passed/signed", tag("new"), NOTHING, gone, {"command": "test -d prepared"}),
            {"id": "passed/kept-between-turns", "turns": turns, "checks": [OK, gone]},
            setup={"command": ["sh", "-c", tag("prepared")]},
        )
    ).assert_ids_are_verdicts()


def test_a_virtual_environment_stays_behind_but_runs_checks(project):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.root / "repo/.venv"], check=True)
    project.write("repo/t.py", "import sys; assert sys.prefix.endswith('repo/.venv') and 'two' in open('a.py').read()")
    checks = {"command": ".venv/bin/python t.py"}, {"command": "env A=1 .venv/bin/python t.py"}
    outcome = project.check(
        shell(
            case("passed", "test ! -e .venv; echo two > a.py", *checks),
            case("failed/own", "mkdir -p .venv/bin; ln -s /bin/true .venv/bin/python", {"any_of": list(checks)}),
            case("failed/new", "mkdir env; touch env/pyvenv.cfg", NOTHING),
        )
    )
    outcome.assert_ids_are_verdicts()
    assert "leaves out 1 virtual environment: .venv." in outcome.stdout


def test_ignored_files(project, repo):
    project.write("repo/.gitignore", ".env\nbuild/\n*.py\n")
    project.write("repo/.env", "SETTING=LEAK0123456789\n")
    outcome = project.check(
        shell(
            case("passed/new", "mkdir build; cp .env build/out; cp .env b.py", NOTHING),
            case("failed/edited", "echo x >> .env", NOTHING),
            case("failed/removed", "rm .env", NOTHING),
            case("failed/made-by-setup", "echo x >> made.py", NOTHING),
            case("failed/new-rule", "echo hidden >> .git/info/exclude; echo > hidden", NOTHING),
            case("failed/hides-itself", "mkdir d; echo '*' > d/.gitignore", NOTHING),
            case("failed/rule-dropped", "rm .gitignore", NOTHING),
            case("passed/tracked", "echo two > a.py", {"changes": {"files.a.py": "two\n"}}),
            setup={"command": "cp .env made.py"},
        )
    )
    outcome.assert_ids_are_verdicts()
    assert "LEAK" not in project.read("report.json")


@pytest.mark.parametrize("rule", ["repo/", "repo/*", "repo/**", "*"])
def test_a_folder_that_is_ignored_whole_still_shows_new_files(project, rule):
    sh(project.root, f"git init -q; printf '.env\\n{rule}\\n' > .gitignore; echo LEAK > repo/.env")
    project.check(shell(case("failed", "echo > new", NOTHING))).assert_ids_are_verdicts()
    assert "LEAK" not in project.read("report.json")


def test_caches_and_ignored_files_make_no_edit_and_meet_no_limit(project, repo, monkeypatch):
    project.write("repo/.gitignore", "node_modules\n")
    before = Source(str(repo)).digest
    for name in ".mypy_cache/CACHEDIR.TAG", "__pycache__/a.pyc", *(f"node_modules/{n}.js" for n in range(9)):
        project.write(f"repo/{name}", SIGNATURE)
    os.symlink("0.js", repo / "node_modules/link")
    monkeypatch.setattr(limits, "FOLDER_FILES", 3)
    copy = Copy(source := Source(str(repo)), lambda name: False)
    assert source.digest == before and len(copy.read()["files"]) == 13
    assert sorted(os.listdir(copy.path)) == [".git", ".gitignore", "a.py", "node_modules", "run.sh"]
    copy.remove()


@pytest.mark.parametrize("seed", range(10))
def test_the_rules_are_gits(tmp_path, seed):
    choose, top = random.Random(seed).choice, tmp_path / "top"
    names = ["a", "b", "a.c", "b c", "#", "!a", "]", "7"]
    pieces = [*names, "*", "**", "a*", "**.c", "?", "[!a]", "[a-b]", "[]]", "[[:digit:]]", "\\#", "\\!a", "b\\ c", "["]
    for name in (f"{a}/{b}/{c}" for a in ("a", "b") for b in ("a", "7") for c in names):
        (top / "w" / name).parent.mkdir(parents=True, exist_ok=True)
        (top / "w" / name).touch()
    sh(top, "git init -q")
    for _ in range(15):
        for file, start in (
            (".gitignore", "w/a/"),
            (".git/info/exclude", "**/7/"),
            ("w/.gitignore", ""),
            ("w/a/.gitignore", ""),
        ):
            globs = ("/".join(choose(pieces) for _ in range(choose([1, 1, 2, 3]))) for _ in range(3))
            lines = (choose(["", "!", "/", ""]) + start + glob + choose(["", "", "/", " ", "\r"]) for glob in globs)
            (top / file).write_text("\n".join(lines))
        theirs = sh(top / "w", "git ls-files -zoi --exclude-standard").split("\0")[:-1]
        assert sorted(Source(str(top / "w")).known) == sorted(theirs)


@pytest.mark.skipif(not shutil.which("npm"), reason="needs Node")
def test_an_npm_project_with_a_workspace(project):
    project.write("repo/.gitignore", "node_modules/\n")
    project.write("repo/package.json", '{"workspaces": ["calc"], "scripts": {"test": "half"}}')
    project.write("repo/calc/package.json", '{"name": "calc", "version": "1.0.0", "bin": {"half": "test.js"}}')
    project.write("repo/calc/index.js", "exports.half = x => x * 2")
    project.write("repo/calc/test.js", "#!/usr/bin/env node\nprocess.exitCode = +(require('calc').half(4) != 2)")
    quiet = {"npm_config_offline": "true", "npm_config_update_notifier": "false", "npm_config_audit": "false"}
    subprocess.run(["npm", "install"], cwd=project.root / "repo", env=os.environ | quiet, check=True)
    checks = {"command": "npm test"}, {"changes": {}, "ignore": "files.calc/index.js"}
    fix = "echo 'exports.half = x => x / 2' > calc/index.js; npm test; mkdir node_modules/.cache"
    suite = shell(case("passed", fix, *checks), case("failed", "true", *checks))
    project.check(suite, env=quiet).assert_ids_are_verdicts()


def test_hooks_settings_the_index_and_the_stash_are_in_the_state(project, repo):
    sh(repo, f"echo two > a.py; {GIT} stash -q; echo three > a.py; {GIT} stash -q; git config my.word LEAK; echo > new")
    scripts = {
        "git.hooks.pre-commit": "echo exit > .git/hooks/pre-commit",
        "git.info.exclude": "echo a >> .git/info/exclude",
        "git.config.core.hookspath": "git config core.hooksPath /dev/null",
        "git.config.my.word": "git config my.word other",
        "git.staged.new": "git add new",
        "git.staged.a.py": "git rm -q --cached a.py",
        "git.flags.a.py": "git update-index --assume-unchanged a.py",
        "git.stash": "git stash drop -q stash@{1}",
    }
    outcome = project.check(
        shell(
            *(case(f"failed/{path}", script, NOTHING) for path, script in scripts.items()),
            case("passed/looks", "touch a.py; git status; git diff; git stash list; git gc -q", NOTHING),
            case("passed/stages-its-edit", "echo 2 > a.py; git add a.py", {"changes": {"files.a.py": "2\n"}}),
        )
    )
    outcome.assert_ids_are_verdicts()
    assert "LEAK" not in project.read("report.json")
    for path in scripts:
        assert f"Unexpected: {path}" in messages(outcome, f"failed/{path}")


def test_a_worktree_and_a_submodule_get_repositories_of_their_own(project, repo):
    add = f"git -c protocol.file.allow=always submodule -q add -b main {project.root}/origin.git lib"
    sh(repo, f"{add}; {GIT} commit -qm lib; git worktree add -q ../tree keep; git clone -q --bare . ../bare.git")
    sh(project.root / "bare.git", "git worktree add -q ../of-bare keep")
    before = sh(repo, "git for-each-ref; git -C lib for-each-ref")
    clean = 'test -z "$(git status --short; git remote)"; git log > /dev/null'
    commit = f"{GIT} commit -q --allow-empty -m two"
    folders = "tree", "of-bare", "repo/lib", "repo"
    suite = shell(
        *(case(f"passed/{name}", clean, OK, NOTHING, world={"files": name}) for name in folders),
        *(case(f"failed/{name}", commit, NOTHING, world={"files": name}) for name in folders),
        case("failed/inner", f"cd lib; {commit}", NOTHING),
    )
    project.check(suite).assert_ids_are_verdicts()
    assert sh(repo, "git for-each-ref; git -C lib for-each-ref") == before
