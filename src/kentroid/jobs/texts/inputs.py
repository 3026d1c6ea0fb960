"""The texts that users pass, checked and converted."""

from collections.abc import Iterable, Mapping
from numbers import Real

import numpy as np

from kentroid.support.errors import InputError


def distinct_texts(texts: Iterable[object]) -> tuple[list[str], np.ndarray]:
    """The different texts in order of appearance, and for each given text its place among them."""
    if isinstance(texts, str | bytes | Mapping) or len(getattr(texts, "shape", "1")) != 1:
        raise InputError(f"texts must be a list or one column of texts, not a {type(texts).__name__}.")
    place_of: dict[str, int] = {}
    places = [place_of.setdefault(_as_text(text, i), len(place_of)) for i, text in enumerate(texts)]
    return list(place_of), np.array(places, np.intp)


def _as_text(value: object, index: int) -> str:
    if isinstance(value, str):
        return str(value)
    if isinstance(value, Real):
        return str(value) if value == value else ""
    if value is None or type(value).__name__ == "NAType":
        return ""
    raise InputError(f"texts[{index}] is a {type(value).__name__}, not a str.")
