"""The quick search that decides which trials are masked."""

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from ci_eval.report.redaction import _Clues
from ci_eval.text import masking

TEXT = st.text('ab_-=/AJ.*\\"é')


@given(st.lists(TEXT.filter(lambda text: len(text.strip()) > 3), max_size=3), st.data())
def test_it_finds_just_what_a_search_for_each_clue_would(secrets, data):
    masking._values.clear()
    for secret in secrets:
        masking.add(secret)
    clues = masking.clues()
    clue = st.sampled_from(clues)
    pieces = TEXT | clue | clue.map(lambda text: text[1:]) | clue.map(lambda text: text[:-1])
    encoded = msgspec.json.encode("".join(data.draw(st.lists(pieces, max_size=3))))
    assert _Clues().are_in(encoded) == any(msgspec.json.encode(text)[1:-1] in encoded for text in clues)


def test_it_finds_every_well_known_shape():
    assert [text for text in masking.clues() if not _Clues().are_in(msgspec.json.encode(f"a {text}b"))] == []
