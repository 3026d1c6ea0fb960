"""Compiled loops that turn cells and numbers into CSV text."""

import numpy as np

from kentroid.kernels.jit import Array, inline, kernel
from kentroid.tables.scanning import COMMA, CR, LF, NINE, QUOTE, SPACE, ZERO

APOSTROPHE, PLUS, MINUS, POINT, EQUALS, AT, LOWER_E = b"'+-.=@e"
NUMBER_BYTES = 24

_IN_NUMBER = np.zeros(256, np.bool_)
# The bytes past ASCII are those of currency signs and narrow spaces.
_IN_NUMBER[[*b"0123456789.,'%$ ", 0xC2, 0xE2, *range(0x80, 0xC0)]] = True


@inline
def _is_formula(text: Array, at: int, end: int) -> bool:
    """Whether a spreadsheet would run the cell. It takes a signed number for a number."""
    while at < end and text[at] <= SPACE:
        at += 1
    if end - at < 2:
        return False
    lead = text[at]
    if lead == 0xEF and end - at > 3 and text[at + 1] == 0xBC:  # full-width + - = @
        return text[at + 2] in (0x8B, 0x8D, 0x9D, 0xA0)
    if lead != PLUS and lead != MINUS:
        return lead in (EQUALS, AT)
    at += 1
    while at < end and _IN_NUMBER[text[np.uint64(at)]]:
        at += 1
    if end - at > 1 and text[at] | 32 == LOWER_E and ZERO <= text[at - 1] <= NINE:
        at += 1 + (text[at + 1] == PLUS or text[at + 1] == MINUS)
        while at < end and ZERO <= text[at] <= NINE:
            at += 1
    return at < end


@kernel
def join_rows(text: Array, begins: Array, ends: Array, out: Array) -> int:
    """Write the cells text[begins:ends] as lines of CSV, with formulas escaped. Returns their length."""
    rows, width = begins.shape
    size = 0
    for row in range(rows):
        for column in range(width):
            begin, end = np.int64(begins[row, column]), np.int64(ends[row, column])
            start, escaped = size, _is_formula(text, begin, end)
            out[size] = APOSTROPHE
            size += escaped
            needs_quotes = width == 1 and begin == end
            for at in range(begin, end):
                byte = text[np.uint64(at)]
                needs_quotes |= (byte == COMMA) | (byte == QUOTE) | (byte == LF) | (byte == CR)
                out[np.uint64(size)] = byte
                size += 1
            if needs_quotes:
                out[start], out[start + 1] = QUOTE, APOSTROPHE
                size = start + 1 + escaped
                for at in range(begin, end):
                    out[size], out[size + 1] = text[at], QUOTE
                    size += 1 + (text[at] == QUOTE)
                out[size] = QUOTE
                size += 1
            out[size] = COMMA if column + 1 < width else LF
            size += 1
    return size


@kernel
def print_numbers(digits: Array, decimals: Array, text: Array, begins: Array) -> None:
    """Write each digits / 10**decimals at the end of its own NUMBER_BYTES of `text`."""
    ten = np.uint64(10)
    for row in range(len(digits)):
        rest, places, at = np.uint64(abs(digits[row])), decimals[row], (row + 1) * NUMBER_BYTES
        while places > 0 and rest % ten == 0:
            rest, places = rest // ten, places - 1
        while rest > 0 or places >= 0:
            at -= 1
            text[at] = np.uint64(ZERO) + rest % ten
            rest, places = rest // ten, places - 1
            if places == 0:
                at -= 1
                text[at] = POINT
        if digits[row] < 0:
            at -= 1
            text[at] = MINUS
        begins[row] = at
