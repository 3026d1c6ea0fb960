"""The ways that a date is written: 2024-01-31, 31/01/24, Jan 31, 2024 3:04 PM, 2024年1月31日."""

import re
from dataclasses import dataclass

import numpy as np

from kentroid.tables.digits import Digits

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_NUMBERS = {name[:end]: number for number, name in enumerate(_MONTHS, 1) for end in (3, 9)} | {
    "sept": 9
}
_NAME = r"(?P<name>[a-z]{3,9})\.?"
_DAY = r"(?P<day>00?)(?:st|nd|rd|th|\.)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = (
    r"(?:(?:t|,? +|:)(?P<early>[上下]午)? ?(?P<hour>00?)[:.](?P<minute>00?)"
    r"(?:[:.](?P<second>00?)(?:[.,](?P<fraction>0{1,9}))?)? ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?"
    r"(?:(?P<side>[-+])(?P<zone_hour>00):?(?P<zone_minute>00)?)?)?"
)
_DATES = [
    re.compile(_WEEKDAY + date + _TIME)
    for date in (
        r"(?P<year>0000)(?P<mark>[-/.]) ?(?P<month>00?)(?P=mark) ?(?P<day>00?)",
        r"(?P<year>0000) ?年 ?(?P<month>00?) ?月(?: ?(?P<day>00?) ?[日号])?",
        r"(?P<year>0000)[-/](?P<month>00)",
        r"(?P<month>00)[-/](?P<year>0000)",
        r"(?P<first>00?)(?P<mark>[-/.]) ?(?P<middle>00?)(?P=mark) ?(?P<last>0000)",
        r"(?P<first>00?)(?P<mark>[-/])(?P<middle>00?)(?P=mark)(?P<last>00)",
        r"(?P<first>00)/(?P<middle>00?)/(?P<last>0)",
        r"(?P<first>00)\.(?P<middle>00)\.(?P<last>00)",
        rf"{_DAY}[-/ ]?{_NAME},?[-/ ]?(?P<year>0000|00)",
        rf"{_NAME}[-/ ]{_DAY},?[-/ ](?P<year>0000|00)",
        rf"{_NAME},?[-/ ](?P<year>0000)",
        rf"(?P<year>0000)[-/ ]{_NAME}[-/ ](?P<day>00?)",
        r"(?P<year>0000)(?P<month>00)(?P<day>00)",
        r"(?P<serial>00000)(?:\.(?P<share>0{1,13}))?",
    )
]
_ROLES = {"dmy": ("day", "month", "year"), "mdy": ("month", "day", "year"), "ymd": ("year", "month", "day")}
_DAY_SECONDS = 86_400
_SPREADSHEET_EPOCH = 25_569
# Years such as 0000 and 9999 stand for "unknown" and "never".
_YEARS = range(1600, 2400)
_FIRST_SHORT_YEAR = 1950
_MONTH_STARTS = (
    np.arange(f"{_YEARS.start}-01", f"{_YEARS.stop}-02", dtype="datetime64[M]")
    .astype("datetime64[D]")
    .astype(int)
)


@dataclass(frozen=True)
class DateSpelling:
    fields: dict[str, tuple[int, int]]
    """Which of a cell's digits make each part."""
    month: int | None
    afternoon: bool | None
    zone_sign: int
    dotted: bool

    @property
    def needs_order(self) -> bool:
        return "first" in self.fields

    def read(self, cells: Digits, order: str) -> np.ndarray:
        """Days since 1970, in UTC if the cells give a zone. NaN where there is no such day or time."""
        spans = dict(self.fields)
        if self.needs_order:
            spans |= zip(
                _ROLES[order], (spans.pop(part) for part in ("first", "middle", "last")), strict=True
            )
        parts = {name: cells.field(*span) for name, span in spans.items()}
        lengths = {name: stop - start for name, (start, stop) in spans.items()}
        if "serial" in parts:
            return (
                parts["serial"] - _SPREADSHEET_EPOCH + parts.get("share", 0) / 10 ** lengths.get("share", 0)
            )
        year, month, day = parts["year"], parts.get("month", self.month or 0), parts.get("day", 1)
        if lengths["year"] == 2:
            year = _FIRST_SHORT_YEAR + (year - _FIRST_SHORT_YEAR) % 100
        valid = (year >= _YEARS.start) & (year < _YEARS.stop) & (month >= 1) & (month <= 12) & (day >= 1)
        index = np.where(valid, (year - _YEARS.start) * 12 + month - 1, 0)
        days = _MONTH_STARTS[index] + day - 1
        valid &= days < _MONTH_STARTS[index + 1]
        if "hour" in parts:
            hour = parts["hour"] if self.afternoon is None else parts["hour"] % 12 + 12 * self.afternoon
            valid &= (parts["hour"] <= 24) & (parts["minute"] < 60)
            zone = self.zone_sign * (60 * parts.get("zone_hour", 0) + parts.get("zone_minute", 0))
            seconds = 60 * (60 * hour + parts["minute"] - zone) + parts.get("second", 0)
            days = (
                days + (seconds + parts.get("fraction", 0) / 10 ** lengths.get("fraction", 0)) / _DAY_SECONDS
            )
        return np.where(valid, days, np.nan)


def date_spelling(shape: str) -> DateSpelling | None:
    """How cells of this shape, in which 0 stands for any digit, spell a date."""
    shape = shape.lower()
    for pattern in _DATES:
        if not (match := pattern.fullmatch(shape)):
            continue
        parts = {name: text for name, text in match.groupdict().items() if text}
        if "name" in parts and parts["name"] not in _MONTH_NUMBERS:
            continue
        half = parts.get("half", parts.get("early"))
        return DateSpelling(
            fields={
                name: (shape.count("0", 0, match.start(name)), shape.count("0", 0, match.end(name)))
                for name, text in parts.items()
                if text.isdigit()
            },
            month=_MONTH_NUMBERS.get(parts.get("name", "")),
            afternoon=None if half is None else half in ("pm", "下午"),
            zone_sign=-1 if parts.get("side") == "-" else 1,
            dotted=re.match(r"00?\.", shape) is not None,
        )
    return None
