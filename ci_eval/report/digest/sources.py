"""What a run's green tool checks rest on."""

from collections.abc import Iterator, Sequence

from ci_eval.model.results import CaseResult, CheckResult

_ON_CALLS = {"tool_called", "tool_not_called", "tool_order", "only_tools", "no_tools", "max_tool_calls"}
_ON_CALLS |= {"no_failed_actions"}
_WORDS = {
    "response": "the agent's response",
    "own form": "the agent's response",
    "hooks": "hooks in the agent",
    "observe": "the model's traffic",
    "tool log": "the tool log",
    "chat": "ci-eval's own loop",
    "calls_complete": "the manifest's word (calls_complete)",
}


def sources(cases: Sequence[CaseResult]) -> Iterator[tuple[str, str]]:
    seen = (trial for case in cases for trial in case.trials if trial.run.sources)
    trials = (trial for trial in seen if any(map(_is_green_on_calls, trial.checks)))
    if found := {_WORDS.get(source, source) for trial in trials for source in trial.run.sources}:
        yield "Tool checks rest on", ", ".join(sorted(found))


def _is_green_on_calls(check: CheckResult) -> bool:
    return check.passed and check.name in _ON_CALLS
