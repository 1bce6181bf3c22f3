"""Watching the user's functions, by changing their code, so that no alias escapes.

One in `tools` is redirected: each call is recorded, and a fake may answer it. Any other that has the name of a
forbidden or faked tool gets a probe, which counts its runs or stops it. The parent compares counts with the record.
"""

# Which tools are on offer is known only afterwards, so this name stands for every function that could be one.
ANY_TOOL = "*"
# That of a line in the tool log that reports a run, and not a call.
LOG_KEY = "ci_eval_ran"
# What is recorded in place of such an argument or result.
TOO_LARGE = "(too large to record)"
