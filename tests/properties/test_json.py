"""The quick way to read JSON gives what the standard library's decoders give."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ci_eval.manifest.datasets import DECODER
from ci_eval.syntax.shapes import Bare
from ci_eval.text import jsontext

KEYS = st.sampled_from(['"a"', '"\\u0061"', '"b"', '":"', '"\\u003a"', '"\\\\u003a"'])
SCALARS = KEYS | st.sampled_from(["0", "-0", "1", "1.10", "1e2", "1e999", "9" * 30, "NaN", "true", "null", "01", ""])
TEXTS = st.recursive(
    SCALARS,
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: "[" + ",".join(items) + "]")
        | st.lists(st.tuples(KEYS, inner).map(": ".join), max_size=3).map(lambda pairs: "{" + ",".join(pairs) + "}")
    ),
    max_leaves=6,
)


def spelled(value):
    if isinstance(value, dict):
        return [(key, spelled(item)) for key, item in value.items()]
    if isinstance(value, list):
        return tuple(map(spelled, value))
    return f"bare {value.text}" if isinstance(value, Bare) else repr(value)


def outcome(read, *arguments):
    try:
        return spelled(read(*arguments))
    except ValueError as error:
        return type(error)


@pytest.mark.parametrize("decoder", [jsontext.LENIENT, jsontext.STRICT, jsontext.UNAMBIGUOUS, jsontext.EXACT, DECODER])
@given(TEXTS)
def test_the_same_value_or_the_same_error(decoder, text):
    assert outcome(jsontext.parse, text, decoder) == outcome(decoder.decode, text)
