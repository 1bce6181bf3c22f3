"""Reading one response as a target would, with no agent behind it."""

from ci_eval.checks.known import CHECK
from ci_eval.evidence.inbox import TrialKey
from ci_eval.manifest.suite import Case
from ci_eval.syntax.options import read_record
from ci_eval.targets.base import Session, Target, TrialContext
from ci_eval.trial.grading import grade


class _Given(Session):
    response = None

    def respond(self, input):
        if isinstance(self.response, tuple):
            _, body, headers = self.response
            return self.read(self.target.reading.decode(body.decode(), headers["Content-Type"]))
        return self.read(self.response)


def body(text, media_type=""):
    return 200, text.encode(), {"Content-Type": media_type}


def read(response, *sent, structured=False, observed=(), **options):
    """`response` is a value, or a server's (status, body, headers). `options` are a target's."""
    *earlier, input = sent or ["q"]
    target = read_record(Target, options).replacing(structured=structured)
    dialogue = _Given(target, TrialContext(TrialKey("a", 0), sent, None, 1))
    dialogue.response, dialogue.sent = response, earlier
    for observation in observed:
        dialogue.inbox.deliver(observation)
    run = dialogue.send(input)
    assert "could not be called" not in (run.error or ""), run.error
    return run


def graded(run, *checks):
    return grade(Case(inputs=("q",), checks=tuple(map(CHECK.read, checks))), run, None)
