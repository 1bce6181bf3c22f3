"""Dates and times in text, and whether one is the present."""

import re
import time
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo

_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_WEEKDAYS = "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"
_MONTH, _WEEKDAY = (f"(?:{'|'.join(f'{name[:3]}(?:{name[3:]})?' for name in names)})" for names in (_MONTHS, _WEEKDAYS))
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_CLOCK = r"(\d\d?):(\d\d)(?::\d\d(?:[.,]\d{1,9})?)?(?:\s?([AaPp])[Mm])?"
_ZONE = r"(?:(Z| ?UTC| ?GMT)? ?([+-])(\d\d):?(\d\d)|(Z| UTC| GMT)| [A-Z]{1,3}[SDE]T)?"
_TIME = _CLOCK + _ZONE
_DATE = rf"\d{{4}}[-/]\d\d[-/]\d\d|\d\d?[-/.]\d\d?[-/.]\d{{4}}|{_MONTH} {_DAY},? \d{{4}}|{_DAY} {_MONTH},? \d{{4}}"
# A weekday or a month that stands alone is no date: "Closed on Monday" must not match "Closed on Tuesday".
PATTERN = (
    rf"(?:{_WEEKDAY},? )?(?:{_DATE})(?:(?:T|,? (?:at )?){_TIME})?(?:,? {_WEEKDAY}| \({_WEEKDAY}\))?"
    rf"|{_WEEKDAY} {_MONTH} +\d\d? {_TIME} \d{{4}}|{_TIME}|[12]\d{{9}}(?:\d{{3}}|\.\d+)?"
)
# An agent may read the clock once, as it starts.
_STARTED = time.time()
_SLACK_SECONDS = 90


def shape_of(text: str) -> str:
    """Its format, which is the same on any day and in any zone."""
    text = re.sub(r"(?<=:\d\d)[.,]\d+|(?<=\d)(st|nd|rd|th)", "", text)
    return re.sub(r"\d+", "9", re.sub(r"[A-Za-z]+", "a", " ".join(text.replace("+", "-").split())))


def order_of(text: str) -> str:
    """For the present, whether its day or its month is written first. Empty where that does not show."""
    if not (numbers := re.search(r"(?<!\d)(\d\d?)[-/.](\d\d?)[-/.]\d{4}", text)):
        return ""
    first, second = int(numbers[1]), int(numbers[2])
    months = {datetime.now(zone).month for zone in (None, UTC)}
    return {(True, False): "month", (False, True): "day"}.get((first in months, second in months), "")


def is_now(text: str) -> bool:
    """With no zone, it may be in this machine's or in UTC."""
    first, last = _STARTED - _SLACK_SECONDS, time.time() + _SLACK_SECONDS
    if re.fullmatch(r"\d+(\.\d+)?", text):
        return first <= float(text) / (1000 if text.isdigit() and len(text) == 13 else 1) <= last
    clock = re.search(r"(?<!\d)" + _TIME, text)
    written = text.replace(clock[0], " ") if clock else text
    for zone in _zones(clock):
        present = {datetime.fromtimestamp(moment, zone).date() for moment in (_STARTED, time.time())}
        for day in (day for day in present if _is_written_as(day, written)):
            if not clock or first - 60 <= _moment(day, clock, zone) <= last:
                return True
    return False


def _zones(clock: re.Match[str] | None) -> list[tzinfo | None]:
    if clock and clock[5]:
        with suppress(ValueError):
            return [timezone(timedelta(hours=int(clock[6]), minutes=int(clock[7])) * int(clock[5] + "1"))]
        return []
    return [UTC] if clock and clock[8] else [None, UTC]


def _is_written_as(day: date, text: str) -> bool:
    numbers = tuple(map(int, re.findall(r"\d+", text)))
    names = set(re.findall(r"[A-Z][a-z]{2}", text))
    month = _MONTHS[day.month - 1][:3]
    if not names <= {month, _WEEKDAYS[day.weekday()][:3]}:
        return False
    if month in names:
        return numbers == (day.day, day.year)
    return numbers in (
        (),
        (day.year, day.month, day.day),
        (day.day, day.month, day.year),
        (day.month, day.day, day.year),
    )


def _moment(day: date, clock: re.Match[str], zone: tzinfo | None) -> float:
    hour = int(clock[1]) % 12 + 12 * (clock[3] in "Pp") if clock[3] else int(clock[1])
    midnight = datetime(day.year, day.month, day.day, tzinfo=zone)
    return (midnight + timedelta(hours=hour, minutes=int(clock[2]))).timestamp()
