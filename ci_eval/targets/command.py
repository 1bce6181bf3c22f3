"""A program, run once for each turn."""

from contextlib import closing
from functools import cached_property
from typing import Annotated, Any

from ci_eval import limits
from ci_eval.errors import NoResponse, Outage, Unreadable
from ci_eval.evidence.tool_log import ToolLog
from ci_eval.formats.evidence import Evidence
from ci_eval.syntax.shapes import COMMAND, choice
from ci_eval.system.hints import wait_asked
from ci_eval.system.process import Child
from ci_eval.system.programs import Program, program_for
from ci_eval.targets.base import Connection, Env, Environment, Session, Target, TrialContext
from ci_eval.targets.observing import Observe, open_proxy
from ci_eval.text import jsontext
from ci_eval.text.wording import clip

# EX_TEMPFAIL, of sysexits.h.
_TRY_AGAIN = 75


class Command(Target):
    """A program that reads the input on stdin and prints its response. It runs in the manifest's folder."""

    kind = "command"
    structured = True
    value: Annotated[list[str], COMMAND]
    env: Env = {}
    observe: Observe = {}
    stdin: Annotated[str, choice("text", "json"), "With json, it gets {input, messages, session_id, context}."] = "text"

    def open(self, place: Environment) -> Connection:
        return _Program(self, place)


class _Program(Connection):
    target: Command

    def __init__(self, target: Command, place: Environment) -> None:
        super().__init__(target)
        self.program = program_for(target.value, place.folder, target.environment(place))
        self.streams: dict[str, Any] = {"stderr": None} if place.is_debugging else {}
        self.proxy = open_proxy(target.observe, place.timeout)

    def trial(self, brief: TrialContext) -> Session:
        return _Runs(self, brief)

    def close(self) -> None:
        super().close()
        if self.proxy:
            self.proxy.close()


class _Runs(Session):
    reports_calls_apart = takes_folder = True

    def __init__(self, program: _Program, brief: TrialContext) -> None:
        super().__init__(program.target, brief)
        self._program = program
        self.route = program.proxy.new_route() if program.proxy else None

    @cached_property
    def _in_folder(self) -> Program:
        """Found once, so that a file which one turn writes cannot stand in for the agent at the next."""
        return self._program.program.inside(self.folder)

    def respond(self, input: Any) -> Evidence:
        child, printed = self._run(jsontext.as_text(self.envelope() if self._program.target.stdin == "json" else input))
        log = child.take_log()
        try:
            draft = self._read_output(child, printed, log)
        except Unreadable as error:
            draft = self.broke_off(error)
        draft.log = log
        return draft

    def _run(self, sent: str) -> tuple[Child, str | None]:
        """Gives what it printed, unless that is too much."""
        program = self._in_folder
        with closing(ToolLog()) as calls:
            variables = calls.variables | (self.route.variables(program.environment) if self.route else {})
            ran = program.run(
                sent,
                self.brief.timeout,
                variables=variables,
                watched={calls.name: limits.RESPONSE_BYTES},
                **self._program.streams,
            )
            for observation in calls.take():
                self.inbox.deliver(observation)
        return ran

    def _read_output(self, child: Child, printed: str | None, log: str) -> Evidence:
        if printed is None:
            raise Unreadable(f"The command {child.ending()}.")
        if child.process.returncode or child.stopped:
            last_words = (log or printed).strip().rpartition("\n")[2]
            words = f"The command {child.ending()}" + (f": {clip(last_words)}" if last_words else ".")
            is_outage = child.process.returncode == _TRY_AGAIN and not child.stopped
            cause = Outage(words, wait_asked({}, log)) if is_outage else NoResponse(words)
            return self.broke_off(cause, printed.removesuffix("\n"))
        response = self.target.reading.decode(printed)
        return self.read(response.removesuffix("\n").removesuffix("\r") if isinstance(response, str) else response)

    def close(self) -> None:
        if self.route:
            self.route.close()
