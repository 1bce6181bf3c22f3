"""Whether a call that came after a worker's last trial matters, though no check saw it."""

from ci_eval.checks.base import Check
from ci_eval.checks.tool_calls import arguments_fit
from ci_eval.checks.trajectory import OnlyTools
from ci_eval.evidence.tool_names import is_call_to
from ci_eval.manifest.suite import Case
from ci_eval.model.record import ToolCall
from ci_eval.worker.watched import ANY_TOOL


def could_break_a_gate(call: ToolCall, case: Case) -> bool:
    gates = (check for check in case.all_checks() if check.severity == "gate")
    return any(_could_break(call, part) for gate in gates for part in gate.parts())


def _could_break(call: ToolCall, check: Check) -> bool:
    if isinstance(check, OnlyTools):
        return not any(is_call_to(name, call) for name in check.value)
    # A budget for a trial's calls has nothing against any one of them.
    names = (name for name in check.limited_tools if check.forbids or name != ANY_TOOL)
    return any(is_call_to(name, call) for name in names) and bool(arguments_fit(check.given.get("with"), call))
