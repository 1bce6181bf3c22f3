"""`evaluate`, with what must hold of every result."""

import ci_eval


def evaluate(*arguments, **options):
    result = ci_eval.evaluate(*arguments, **options)
    for check in result.checks:
        # A check that raises is `errored` too, which must not be mistaken for one that cannot tell.
        assert "could not run" not in check.message and "None." not in check.message, check
        assert type(check.passed) is bool and 0 <= check.score <= 1, check
        assert check.passed or check.message not in ("", "None"), check
    return result
