"""Reading one response as a target would, with no agent behind it."""

from ci_eval.checks.known import CHECK
from ci_eval.evidence.combine import combine
from ci_eval.evidence.record import record_of
from ci_eval.formats.evidence import Evidence
from ci_eval.manifest.suite import Case
from ci_eval.model.record import TrialRecord
from ci_eval.syntax.options import read_record
from ci_eval.targets.base import Target
from ci_eval.targets.context import Message
from ci_eval.targets.prices import priced
from ci_eval.targets.python_session import PythonSession
from ci_eval.trial.grading import grade
from ci_eval.trial.play import context_of


class _Given(PythonSession):
    reports_calls_apart = False
    response = None

    def respond(self, message):
        if isinstance(self.response, tuple):
            _, body, headers = self.response
            return self.read(message, self.target.reading.decode(body.decode(), headers["Content-Type"]))
        return self.read(message, self.response)


class _NoGraders:
    ahead = {}

    def signature(self, check):
        return None


def body(text, media_type=""):
    return 200, text.encode(), {"Content-Type": media_type}


def read(response, *sent, structured=False, observed=(), **options):
    """`response` is a value, or a server's (status, body, headers). `options` are a target's."""
    *earlier, input = sent or ["q"]
    session = _Given(read_record(Target, options).replacing(structured=structured), is_hooked=False, tools={})
    session.response, session.observations = response, list(observed)
    context = context_of(Case(inputs=sent, checks=()), 0, None)
    evidence = session.send(Message(context, input, [TrialRecord(input=each) for each in earlier]))
    run = record_of(priced(combine(*evidence), session.target.price), input)
    assert "could not be called" not in (run.error or ""), run.error
    return run


def record_with(events, gaps=(), input="q", **fields):
    return record_of(Evidence(tuple(events), **fields).with_gaps(*gaps), input)


def graded(run, *checks):
    return grade(Case(inputs=("q",), checks=tuple(map(CHECK.read, checks))), run, _NoGraders())
