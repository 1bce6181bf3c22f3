"""Lines from a pipe, however its bytes are cut up."""

import io

from hypothesis import given
from hypothesis import strategies as st

from ci_eval.system.lines import Lines


class Pieces(io.FileIO):
    """Gives each piece in a read of its own."""

    def __init__(self, pieces):
        super().__init__(__file__)
        self.pieces = iter(pieces)

    def read1(self, size):
        return next(self.pieces, b"")


@given(st.lists(st.text("ab\r\n", min_size=1, max_size=6).map(str.encode)), st.integers(1, 12))
def test_it_reads_as_readline_does(pieces, room):
    with Pieces(pieces) as pipe:
        lines, whole = Lines(pipe), io.BytesIO(b"".join(pieces))
        while (expected := whole.readline(room)).endswith(b"\n"):
            assert lines.read(room) == expected
        assert lines.read(room) == expected
