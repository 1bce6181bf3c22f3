"""A program, run once for each turn."""

from contextlib import suppress
from typing import Annotated, Any

from msgspec.structs import replace

from ci_eval.errors import NoResponse, Outage, Unreadable
from ci_eval.formats.evidence import Evidence
from ci_eval.model.record import NOT_TEXT
from ci_eval.syntax.shapes import choice
from ci_eval.system.hints import wait_asked
from ci_eval.system.process import Child
from ci_eval.system.programs import Program, program_for
from ci_eval.targets.base import Connection, Env, Session, Target
from ci_eval.targets.context import Environment, Message, TrialContext
from ci_eval.targets.left_running import LeftRunning
from ci_eval.targets.mcp_servers import COMMAND_WITH_PLACEHOLDERS, McpServers
from ci_eval.targets.observers.base import Observers
from ci_eval.targets.observers.known import open_observers
from ci_eval.targets.observers.model_traffic import Observe
from ci_eval.text import jsontext
from ci_eval.text.crashes import cause_in
from ci_eval.text.wording import clip, tail
from ci_eval.worker.clock import Clock
from ci_eval.worker.recorder import LOG_VARIABLE
from ci_eval.worker.serialise import is_text

# EX_TEMPFAIL, of sysexits.h.
_TRY_AGAIN = 75
# The cause of a crash may stand above a long stack.
_SEARCHED_CHARACTERS = 2**16


class Command(Target):
    """A program that reads the input on stdin and prints its response. It runs in the manifest's folder."""

    kind = "command"
    structured = True
    value: Annotated[list[str], COMMAND_WITH_PLACEHOLDERS]
    env: Env = {}
    observe: Observe = False
    mcp: McpServers = {}
    stdin: Annotated[str, choice("text", "json"), "With json, it gets {input, messages, session_id, context}."] = "text"

    def open(self, environment: Environment) -> Connection:
        return _Program(self, environment)


class _Program(Connection):
    target: Command

    def __init__(self, target: Command, environment: Environment) -> None:
        super().__init__(target)
        self.program = program_for(target.value, environment.folder, target.variables(environment))
        self.streams: dict[str, Any] = {"stderr": None} if environment.is_debugging else {}
        self.new_observers = open_observers(target.given, environment, self.closing)

    def session(self, trial: TrialContext) -> Session:
        return _Runs(self)


class _Runs(Session):
    reports_calls_apart = takes_folder = True

    def __init__(self, connection: _Program) -> None:
        super().__init__(connection.target)
        self._connection, self._observers = connection, Observers()
        self._program: Program | None = None

    def prepare(self, message: Message) -> Observers:
        # Found once, so that a file which one turn writes cannot stand in for the agent at the next.
        if not self._program:
            program, self._observers = self._connection.program.inside(message.folder), self._connection.new_observers()
            self._program = program._replace(arguments=self._observers.filled(program.arguments))
        self._observers.move_to(message.folder)
        return self._observers

    def respond(self, message: Message) -> Evidence:
        assert self._program
        variables = self._observers.variables(self._program.environment)
        left_running, started = LeftRunning(variables[LOG_VARIABLE]), Clock.now()
        child, output = self._program.run(
            jsontext.as_text(message.envelope() if self._connection.target.stdin == "json" else message.input),
            message.trial.timeout,
            variables=variables,
            watched=self._observers.size_limits,
            keeps_children=True,
            **self._connection.streams,
        )
        seconds, printed = Clock.now() - started, None if output is None else output.decode("utf-8-sig", "replace")
        self._observers.note_process(child.process.pid)
        try:
            gaps = left_running.wait(child.process.pid)
        finally:
            child.end()
        log = child.take_log(_SEARCHED_CHARACTERS)
        try:
            evidence = self._read_output(message, child, printed, log)
        except Unreadable as error:
            evidence = self.broke_off(message, error)
        evidence = replace(evidence, log=tail(log), seconds=seconds if evidence.seconds is None else evidence.seconds)
        return evidence.with_gaps(*gaps, *([] if is_text(output or b"") else [NOT_TEXT]))

    def _read_output(self, message: Message, child: Child, printed: str | None, log: str) -> Evidence:
        if printed is None:
            raise Unreadable(f"The command {child.ending()}.")
        if child.process.returncode == 1 and not child.stopped:
            with suppress(Unreadable):
                evidence = self._read_printed(message, printed)
                # `reply: $` overrules an error, and then nothing accounts for the exit code.
                if evidence.explains_exit and evidence.status != "completed":
                    return evidence
        if child.process.returncode or child.stopped:
            last_words = cause_in(log) or cause_in(tail(printed, _SEARCHED_CHARACTERS))
            words = f"The command {child.ending()}" + (f": {clip(last_words)}" if last_words else ".")
            is_outage = child.process.returncode == _TRY_AGAIN and not child.stopped
            cause = Outage(words, wait_asked({}, tail(log))) if is_outage else NoResponse(words)
            return self.broke_off(message, cause, printed.removesuffix("\n"))
        return self._read_printed(message, printed)

    def _read_printed(self, message: Message, printed: str) -> Evidence:
        response = self.target.reading.decode(printed)
        return self.read(
            message, response.removesuffix("\n").removesuffix("\r") if isinstance(response, str) else response
        )

    def close(self) -> None:
        self._observers.close()
