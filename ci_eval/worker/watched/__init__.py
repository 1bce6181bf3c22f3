"""Counting the runs of the user's functions that have the name of a forbidden tool.

A profiler would slow every call, so only those functions get a probe. The parent compares the counts with the record.
"""

# Which tools are on offer is known only afterwards, so this name stands for every function that could be one.
ANY_TOOL = "*"
# That of a line in the tool log that reports a run, and not a call.
LOG_KEY = "ci_eval_ran"
