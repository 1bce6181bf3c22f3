"""A program, run once for each turn."""

from contextlib import closing
from typing import Annotated

from ci_eval import limits
from ci_eval.capture.tool_log import ToolLog
from ci_eval.errors import NoResponse
from ci_eval.model.run import Run
from ci_eval.syntax.shapes import NAME, TEXT, Invalid, choice, either, list_of
from ci_eval.system import platform
from ci_eval.system.process import Child, find_program, scratch_file
from ci_eval.targets.base import Env, Place, Session, Target
from ci_eval.text import jsontext
from ci_eval.text.wording import clip


def _split(line: str) -> list[str]:
    try:
        words = platform.split_command(line)
    except ValueError as error:
        raise Invalid(f"cannot be split into words: {str(error).lower()}") from None
    if not words or {"|", "&&", "||", ">", "<", "2>&1"} & set(words):
        raise Invalid("needs a program and its arguments, and runs with no shell. For one, write [sh, -c, '...'].")
    return words


class Command(Target):
    """A program that reads the input on stdin and prints its response. It runs in the manifest's folder."""

    kind = "command"
    structured = True
    value: Annotated[list[str], either(NAME.then(_split), list_of(TEXT), lambda node: isinstance(node, list))]
    env: Env = {}
    stdin: Annotated[str, choice("text", "json"), "With json, it gets {input, messages, session_id, context}."] = "text"

    def start(self, place: Place) -> None:
        self.folder, self.environment = place.folder, {**place.environment, **self.env}
        self.arguments = [find_program(self.value[0], place.folder, self.environment), *self.value[1:]]

    def respond(self, session: Session) -> Run:
        sent = jsontext.as_text(session.envelope() if self.stdin == "json" else session.input)
        with closing(ToolLog()) as calls, scratch_file() as stdin, scratch_file() as stdout:
            stdin.write(sent.encode())
            stdin.seek(0)
            child = Child(
                self.arguments,
                dict.fromkeys([stdout, calls.file], limits.RESPONSE_BYTES),
                cwd=self.folder,
                env=self.environment | calls.variables,
                stdin=stdin,
                stdout=stdout,
            )
            child.allow(session.timeout)
            code = child.process.wait()
            child.end()
            child.stopped = child.stopped or child.excess()
            stdout.seek(0)
            printed = "" if child.stopped else stdout.read().decode("utf-8-sig", "replace")
            log, logged = child.take_log(), calls.take()
        try:
            if code or child.stopped:
                last_words = (log or printed).strip().rpartition("\n")[2]
                raise NoResponse(f"The command {child.ending()}" + (f": {clip(last_words)}" if last_words else "."))
            response = self.decode(printed.removesuffix("\n").removesuffix("\r"))
        except NoResponse as error:
            response = error
        run = self.read_beside(response, session, logged)
        run.log = log
        return run
