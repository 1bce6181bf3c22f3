"""--debug, with pipes and on a terminal."""

import os
import select
import subprocess
import sys
from contextlib import suppress

import pytest
from support.project import OK, case, clean_environment, eventually, is_gone, manifest, posix_only

pytestmark = posix_only
DO = {"python": "agent:do"}
# Only a process that opens its terminal after leaving the old session gets that terminal's Ctrl-C.
LOG_IN = (
    "import os, sys; os.login_tty(0); os.execv(sys.executable, [sys.executable, '-P', '-m', 'ci_eval', *sys.argv[1:]])"
)
AGENTS = """
    import asyncio

    def plain(text):
        reply = "no"
        breakpoint()
        return reply

    async def later(text):
        await asyncio.sleep(0)
        return plain(text)

    def framework():
        from pydantic_ai import Agent
        from pydantic_ai.models.test import TestModel

        return Agent(TestModel(), tools=[plain])
"""


class Terminal:
    def __init__(self, project):
        self.ours, self.theirs = os.openpty()
        self.shown = b""
        command = [sys.executable, "-c", LOG_IN, "check", "--debug"]
        self.process = subprocess.Popen(command, stdin=self.theirs, cwd=project.root, env=clean_environment())

    def shows(self, text):
        def has_come():
            while select.select([self.ours], [], [], 0)[0]:
                self.shown += os.read(self.ours, 4096)
            return text.encode() in self.shown

        return eventually(has_come, 60)

    def type(self, text):
        os.write(self.ours, text.encode())

    @property
    def echoes(self):
        import termios

        return bool(termios.tcgetattr(self.ours)[3] & termios.ECHO)


@pytest.fixture
def terminal(project):
    opened = []

    def terminal(content):
        project.write("app.py", AGENTS)
        project.write("evals.yaml", content)
        opened.append(Terminal(project))
        return opened[-1]

    yield terminal
    for each in opened:
        each.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            each.process.wait(10)
        os.close(each.ours)
        os.close(each.theirs)


@pytest.mark.parametrize(
    "target", [{"python": "app:plain"}, {"python": "app:later"}, {"python": "app:framework", "factory": True}]
)
def test_breakpoint_on_a_terminal(terminal, target):
    screen = terminal(manifest(case("a", "x", {"contains": "mended"}), target=target))
    assert screen.shows("(Pdb)"), screen.shown
    screen.type("!reply = 'mended'\ncontinue\n")
    assert screen.shows("Passed"), screen.shown
    assert screen.process.wait(60) == 0


def test_ctrl_c_in_the_debugger_ends_the_agent_and_leaves_the_terminal_usable(project, terminal):
    code = "(HERE / 'pid').write_text(str(os.getpid())); breakpoint()"
    screen = terminal(manifest(case("a", code, OK), target=DO))
    assert screen.shows("(Pdb)"), screen.shown
    screen.type("\x03")
    assert screen.shows("Interrupted"), screen.shown
    assert screen.process.wait(60) != 0 and screen.echoes
    assert eventually(lambda: is_gone(project.read("pid")))


def test_prints_come_at_once_and_are_not_the_reply(project):
    code = "print('early'); print('aside', file=sys.stderr); os._exit(3)"
    cases = case("passed", "print('said')", OK), case("errored", code, OK)
    outcome = project.check(manifest(*cases, target=DO), "--debug", env={"PYTHONUNBUFFERED": None})
    outcome.assert_ids_are_verdicts()
    assert outcome.stdout.startswith("said\nearly\n") and "aside" in outcome.stderr


def test_one_at_a_time_with_no_timeout(project):
    code = "(HERE / 'busy').mkdir(); time.sleep(.2); (HERE / 'busy').rmdir()"
    content = manifest(*(case(str(n), code, OK) for n in range(3)), target=DO, timeout=0.01)
    assert project.check(content, "--debug", "--concurrency", "3").code == 0


def test_command_shows_its_errors(project):
    target = {"command": [sys.executable, "-c", "import sys; print('aside', file=sys.stderr); print('ok')"]}
    outcome = project.check(manifest(case("a", "x", OK), target=target), "--debug")
    assert outcome.code == 0 and "aside" in outcome.stderr


def test_a_breakpoint_without_the_flag_names_it(project):
    result = project.check(manifest(case("errored", "breakpoint()", OK), target=DO))
    assert "run with --debug" in result.run("errored")["error"]
