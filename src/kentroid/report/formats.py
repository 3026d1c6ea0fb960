"""Numbers and users' text, short enough to read at a glance."""

import math
import unicodedata

FIRST_YEAR, LAST_YEAR = 1850, 2100


def number(value: float) -> str:
    """Three significant digits, or all that come before the point."""
    if math.isnan(value):
        return "–"
    text = f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value + 0.0:.3g}"
    return text.replace("-", "−")


def amount(value: float, unit: str, beside: float) -> str:
    """A number with its column's sign, and with enough digits to tell it from the one `beside` it."""
    if math.isnan(value):
        return "–"
    scale = {"%": 100, "‰": 1000}.get(unit, 1)
    value, gap = value * scale, abs(value - beside) * scale
    is_money = bool(unit) and scale == 1
    text = number(abs(value))
    if 0 < gap < min(abs(value) / 100, 1):
        text = f"{abs(value):,.{min(math.ceil(math.log10(abs(value) / gap)) + 2, 9)}g}"
    elif is_money and 0.1 <= abs(value) < 100 and value % 1:
        text = f"{abs(value):.2f}"
    if not unit and FIRST_YEAR <= min(value, beside) <= max(value, beside) <= LAST_YEAR:
        text = text.replace(",", "")
    if is_money and unicodedata.category(unit[-1]) == "Sc":
        text = unit + text
    elif is_money:
        text += "\N{NO-BREAK SPACE}" + unit
    else:
        text += unit
    return "−" + text if value < 0 else text


def percent(share: float) -> str:
    """Never 0% for some, nor 100% for nearly all."""
    if math.isnan(share):
        return "–"
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.995 <= share < 1:
        return ">99%"
    return f"{share:.1%}" if 0 < share < 0.0995 else f"{share:.0%}"


def shorten(text: str, length: int = 40) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
