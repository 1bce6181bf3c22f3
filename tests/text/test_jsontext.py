import pytest

from ci_eval import limits
from ci_eval.text import jsontext


@pytest.mark.parametrize(
    "text", ["123456789012345678901234567890", "NaN", "1e999", '"\\ud83d"', '{"a": 1, "a": 2}', "[-0.0, 0.1]"]
)
def test_a_long_text_reads_as_a_short_one(text):
    assert repr(jsontext.parse(text + " " * limits.MIB)) == repr(jsontext.parse(text))


@pytest.mark.parametrize("padding", [1, limits.MIB])
def test_nesting(padding):
    def nested(depth):
        return '[{"a":' * (depth // 2) + ("[]" if depth % 2 else "1") + "}]" * (depth // 2) + " " * padding

    assert jsontext.parse(nested(limits.NESTING))
    for depth in limits.NESTING + 1, 100_000:
        with pytest.raises(jsontext.TooDeep):
            jsontext.parse(nested(depth))


@pytest.mark.parametrize("text", ['{"a": 1, "a": 2}', '{"a": 1, "a": "\\u003a"}', "[NaN]"])
def test_a_long_state_is_read_as_strictly(text):
    with pytest.raises(ValueError, match=r"repeated|not a JSON value"):
        jsontext.parse(text + " " * limits.MIB, jsontext.EXACT)
