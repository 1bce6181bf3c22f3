"""A faked tool never runs under a green tick, whichever source saw the call."""

from collections.abc import Collection

from ci_eval.errors import NoResponse
from ci_eval.formats.evidence import Evidence

_ADVICE = "Name its function in `tools`, or its server in `mcp`."
_BYPASSED = "The call was answered without reaching the function or server that ci-eval watches."


def with_unfaked_calls(evidence: Evidence, faked: Collection[str]) -> Evidence:
    """A turn that has crashed keeps its own cause, unless that is an outage, which would have it played again."""
    if not faked or not (evidence.has_response or evidence.outage):
        return evidence
    for call in evidence.calls:
        name = next((name for name in call.names if name in faked), None)
        if name and not call.faked and (evidence.may_have_run(call) or call.name in evidence.bypassed):
            reason = f"{name} has a fake, which did not answer a call to it, so the real tool may have run."
            return evidence.crashed(NoResponse(f"{reason} {_BYPASSED if call.name in evidence.bypassed else _ADVICE}"))
    for gap in evidence.gaps:
        if gap.tool in faked:
            return evidence.crashed(NoResponse(f"{gap.tool} has a fake, and the real tool may have run. {gap.reason}"))
    return evidence
