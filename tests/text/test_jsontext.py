import pytest

from ci_eval import limits
from ci_eval.text import jsontext


def test_nesting():
    def nested(depth):
        return '[{"a":' * (depth // 2) + ("[]" if depth % 2 else "1") + "}]" * (depth // 2)

    assert jsontext.parse(nested(limits.NESTING))
    for depth in limits.NESTING + 1, 100_000:
        with pytest.raises(jsontext.TooDeep):
            jsontext.parse(nested(depth))


@pytest.mark.parametrize("text", ['{"a": 1, "a": 2}', '{"a": 1, "a": "\\u003a"}', "[NaN]"])
def test_a_state_is_read_strictly(text):
    with pytest.raises(ValueError, match=r"repeated|not a JSON value"):
        jsontext.parse(text, jsontext.EXACT)
