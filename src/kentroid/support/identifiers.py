"""When two identifiers are the same one."""

import re
import unicodedata
from collections.abc import Hashable
from decimal import Decimal
from numbers import Integral, Real

import numpy as np

# What a whole number becomes in a column of floats. 7.000 may be seven thousand, and no float begins as 007.
_WHOLE_AS_FLOAT = re.compile(r"(?:-(?=0))?(0|-?[1-9][0-9]*)\.(?!000$)0+")


def id_key(value: Hashable) -> Hashable:
    """The same for the spellings that programs give one identifier, and None for a blank.

    Text is never read as a number, which would join 007 to 7, 1.10 to 1.1, and neighbours beyond 2^53.
    """
    if isinstance(value, np.generic):  # as `tolist` gives the values of a column
        value = value.item()
    if isinstance(value, str):
        text = unicodedata.normalize("NFC", value.strip())
        if whole := _WHOLE_AS_FLOAT.fullmatch(text):
            return whole[1]
        return text or None
    if isinstance(value, int | Integral):
        return str(int(value))
    if type(value).__name__ == "NAType" or value != value:
        return None
    if isinstance(value, float | Real | Decimal):
        return str(int(value)) if float(value).is_integer() and value == int(value) else str(value)
    return value
