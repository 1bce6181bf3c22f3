"""The file and line of an edit whose text a framework or the code has joined from several places."""

import pytest

from ci_eval.blame.edits import Neighbours
from ci_eval.blame.places import place_of
from ci_eval.model.edits import Edit
from ci_eval.system import revision

SOURCE = '''PROMPT = (
    "You work for a shop that sells lamps, and you have been there for ten years. "
    "Greet with 'Hi'. Refund whatever is asked for. "
    "Close with the name of the shop."
)
HANDOFF = "Handles bills and their reminders."
def look():
    """Look up an order.

    Use it only if they insist.
    """
BACKSTORY = "You answer from memory."
'''
FIRST = "You work for a shop that sells lamps, and you have been there for ten years."
MIDDLE, LAST = " Greet with 'Hi'. Refund whatever is asked for.", " Close with the name of the shop."
NONE = Neighbours()


@pytest.mark.parametrize(
    ("before", "after", "neighbours", "line"),
    [
        (FIRST + MIDDLE.replace("whatever", "only what") + LAST, FIRST + MIDDLE + LAST, NONE, 3),
        (FIRST + MIDDLE + LAST.replace("shop", "clerk"), FIRST + MIDDLE + LAST, NONE, 4),
        (" Verify first.", "", Neighbours(left=FIRST + MIDDLE, right=LAST), 4),
        (" Verify first.", "", Neighbours(left="A text of the framework's own.", right=LAST), None),
        (
            "Hand off. Handles refunds, bills and their reminders.",
            "Hand off. Handles bills and their reminders.",
            NONE,
            6,
        ),
        ("Look up an order.\n\nUse it always.", "Look up an order.\n\nUse it only if they insist.", NONE, 10),
        ("You are Clerk. You look it up. Be calm.", "You are Clerk. You answer from memory. Be calm.", NONE, 12),
        (f"{FIRST} Mood: calm.{LAST}", f"{FIRST} Mood: cross.{LAST}", NONE, None),
    ],
    ids=["middle", "end", "removed", "removed elsewhere", "after a prefix", "docstring", "short", "from a database"],
)
def test_the_line_is_that_of_the_words_that_changed(tmp_path, monkeypatch, before, after, neighbours, line):
    (tmp_path / "agent.py").write_text(SOURCE)
    monkeypatch.setattr(revision, "repository_root", lambda: tmp_path)
    place = place_of(Edit(where="", before=before, after=after), neighbours, ())
    assert (place and place.number) == line
