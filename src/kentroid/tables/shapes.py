"""What a cell's shape says of it.

A shape is a cell with its digits masked, such as $0,000.00. A column of a million numbers or dates has a few
dozen shapes, so each is parsed once here, and its cells are then read by arithmetic on their digits.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

from kentroid.tables.date_spelling import DateSpelling, date_spelling
from kentroid.tables.number_spelling import NumberSpelling, number_spelling
from kentroid.tables.scanning import MAX_SHAPE_BYTES

_MISSING = re.compile(
    r"[-?.,;]*|n/a|n\.a\.?|<na>|nan|nat|\(?null\)?|\(blank\)|\\n|#(?:n/a|div/0!|value!|ref!|name\?|num!|null!)|#{3,}"
)
# Among words, NA may be North America and None a kind of discount.
_MISSING_NUMBER = re.compile(
    r"na|none|nil|missing|unknown|undefined|n\.?d\.?|tbd|[-+]?inf(?:inity)?|/|无|空|未知|暂无|缺失|不详"
)
_PLAIN_FORMS = (
    {code + 0xFEE0: chr(code) for code in range(ord("!"), ord("~") + 1)}
    | dict.fromkeys(map(ord, "\t\xa0\u2007\u2009\u202f\u3000"), " ")
    | dict.fromkeys(map(ord, "\0\u200b\u200e\u200f\u202a\u202c\ufeff"), "")
    | dict.fromkeys(map(ord, "−–—‐‑"), "-")
    | {ord("’"): "'", ord("￥"): "¥", ord("￡"): "£"}
)
_MASKED = _PLAIN_FORMS | dict.fromkeys(map(ord, "0123456789０１２３４５６７８９"), "0")
_LEADING_ZERO = re.compile(r"\D*[0０]")


@dataclass(frozen=True)
class Shape:
    missing: bool = False
    missing_number: bool = False
    """Whether it means "missing" among numbers and dates."""
    digits: int = 0
    number: NumberSpelling | None = None
    date: DateSpelling | None = None


BLANK, WORDS = Shape(missing=True, missing_number=True), Shape()


def shape_of(cell: str) -> Shape:
    if len(cell) > MAX_SHAPE_BYTES:
        return WORDS
    return _interpret(cell.translate(_MASKED).strip(), _LEADING_ZERO.match(cell) is not None)


@lru_cache(maxsize=4096)
def _interpret(shape: str, leading_zero: bool) -> Shape:
    if _MISSING.fullmatch(shape.lower()):
        return BLANK
    if "0" not in shape:
        return Shape(missing_number=True) if _MISSING_NUMBER.fullmatch(shape.lower()) else WORDS
    # Spreadsheets are told to keep a number as text with ="00042" or '00042.
    shape = shape[2:-1] if shape.startswith('="') and shape.endswith('"') else shape.removeprefix("'")
    return Shape(
        digits=shape.count("0"), number=number_spelling(shape, leading_zero), date=date_spelling(shape)
    )
