"""A pydantic model as the agent's answer."""

from typing import Any

from pydantic import AwareDatetime, BaseModel

from ci_eval import evaluate


class Booking(BaseModel):
    start: AwareDatetime
    extra: Any = None


def test_time_is_spelled_as_pydantic_writes_it():
    start = "2024-05-20T09:30:00Z"
    evaluate(lambda text: Booking(start=text), start, [{"json_path": "start", "equals": start}]).assert_passes()


def test_field_that_pydantic_cannot_write_is_described():
    start = "2024-05-20T09:30:00+02:00"
    checks = [{"json_path": "start", "equals": start}, {"contains": "object", "of": "reply.extra"}]
    evaluate(lambda text: Booking(start=text, extra=object()), start, checks).assert_passes()
