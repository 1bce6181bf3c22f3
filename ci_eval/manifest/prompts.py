"""Whether each {{ context.KEY }} outside the checks will be filled."""

from collections.abc import Sequence

from ci_eval.checks.signatures import encode
from ci_eval.manifest.suite import Case, Endpoint
from ci_eval.syntax import context_keys
from ci_eval.syntax.shapes import Invalid, Problem


def unfilled(target: Endpoint, helpers: Sequence[Endpoint | None], cases: Sequence[Case]) -> list[Problem]:
    problems = [
        Problem(helper.line, "only the target's prompt is filled from a case's `context`", helper.target.role)
        for helper in helpers
        if helper and _names_in(helper)
    ]
    # A value that never reached the agent would pass any check that forbids it.
    problems += (
        Problem(case.line, "{{ context.KEY }} is not filled here. Write the value itself.", key)
        for case in cases
        for key, value in (
            ("input", case.inputs),
            ("user", case.user and case.user.instructions),
            ("fakes", case.fakes),
        )
        if value and not case.row and context_keys.PLACEHOLDER.search(encode(value).decode())
    )
    for name in _names_in(target):
        for case in cases:
            try:
                context_keys.value_of(name, case.context)
            except Invalid as error:
                problems += error.at(case.line, "system")
    return problems


def _names_in(endpoint: Endpoint) -> list[str]:
    given = endpoint.target.given
    return context_keys.PLACEHOLDER.findall(given.get("system") or given.get("system_file") or "")
