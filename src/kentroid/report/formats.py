"""Numbers and users' text, short enough to read at a glance."""

import math


def number(value: float) -> str:
    """Three significant digits, or all that come before the point."""
    if math.isnan(value):
        return "–"
    # Years and the like look wrong with a separator.
    grouping = "," if abs(value) >= 10_000 else ""
    text = f"{value:{grouping}.0f}" if 100 <= abs(value) < 1e15 else f"{value + 0.0:.3g}"
    return text.replace("-", "−")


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
