"""What a failed `json_path` says."""

import json

import pytest

from ci_eval.checks.known import DEFINITION
from ci_eval.model.record import TrialRecord

ROWS = [{"name": f"row {n}", "price": n} for n in range(40)]


@pytest.mark.parametrize(
    ("wanted", "received", "said"),
    [
        ([1], [2], "to equal [1], but received [2]."),
        ([*ROWS, {"a": 1, "b": 2}], [*ROWS, {"b": 3, "a": 1.0}], "but it.40.b is 3 and should be 2."),
        (ROWS, [*ROWS, None], "but it.40 is null and should be (absent)."),
        ({"rows": ROWS, "n": 1}, {"rows": ROWS}, "but it.n is (absent) and should be 1."),
        ("a" * 900 + " yes", "a" * 900 + " no", 'aaa no".'),
        ({"rows": ROWS, "password": "hunter-22"}, {"rows": ROWS, "password": "x"}, "is *** and should be ***."),
    ],
)
def test_it_shows_where_the_values_differ(wanted, received, said):
    check = DEFINITION.read({"json_path": "it", "equals": wanted})
    assert check.evaluate(TrialRecord(reply=json.dumps({"it": received})), None).message.endswith(said)
