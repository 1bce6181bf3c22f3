"""Faults that ci-eval has today. Each must show in every mix that meets its condition, and no other may.

When one is mended, delete it here.
"""

from typing import NamedTuple


class Fault(NamedTuple):
    cause: str
    # The name of a function in rules.py.
    rule: str
    habits: str = ""
    # The claims that pass wrongly, or the places of the canaries that leak.
    subjects: str = ""
    when: str = ""


FAKES = [
    Fault("A fake does not stop the agent's own code.", "faked_tool_ran", "code-emails", when="framework"),
]

REUSE = [
    Fault(
        "The time, or a fresh id, makes a request another one.", "paid_again", "tells-the-time fresh-id", when="reuse"
    ),
    Fault("Embeddings are not stored.", "paid_again", "embeds", when="reuse"),
    Fault("Embeddings are not counted as requests.", "requests_miscounted", subjects="embedding", when="observe"),
    Fault("A replay that differs after its first request is thrown away.", "ran_twice", "fresh-id", when="reuse"),
    Fault(
        "The same, where the first request is the simulator's.",
        "ran_twice",
        "tells-the-time sends-a-token",
        when="reuse user",
    ),
]

FAULTS = [*FAKES, *REUSE]


def expected_in(mix):
    """From (rule, case, subject) to the fault that explains it."""
    return {
        (fault.rule, habit, subject): fault
        for fault in FAULTS
        if mix.meets(fault.when)
        for habit in fault.habits.split() or [""]
        if habit in ("", *mix.habits)
        for subject in fault.subjects.split() or [""]
    }
