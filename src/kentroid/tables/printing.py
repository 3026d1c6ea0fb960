"""Compiled loops that turn cells and numbers into CSV text."""

import numpy as np

from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.decorators import inline, kernel
from kentroid.kernels.jit.vector import bits, load, lowest_bit, store
from kentroid.tables.scanning import COMMA, CR, LANES, LF, NINE, QUOTE, SPACE, ZERO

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


@inline
def _put_cell(text: Array, begin: int, end: int, out: Array, size: int) -> int:
    if end - begin < LANES:
        run = load(text, begin, LANES)
        numeric = bits(run >= ZERO) & bits(run <= NINE) | bits(run == POINT) | bits(run == MINUS) & 1
        if lowest_bit(~numeric) >= end - begin:
            store(out, size, run)
            return size + end - begin
    quoted = False
    for at in range(begin, end):
        byte = text[np.uint64(at)]
        quoted |= (byte == COMMA) | (byte == QUOTE) | (byte == LF) | (byte == CR)
    out[size] = QUOTE
    size += quoted
    out[size] = APOSTROPHE
    size += _is_formula(text, begin, end)
    for at in range(begin, end):
        byte = text[np.uint64(at)]
        out[np.uint64(size)], out[np.uint64(size + 1)] = byte, QUOTE
        size += 1 + (byte == QUOTE)
    out[size] = QUOTE
    return size + quoted


@kernel
def join_rows(text: Array, begins: Array, ends: Array, out: Array) -> int:
    """Write the cells text[begins:ends] as lines of CSV, with formulas escaped, and return their length.

    `text` and `out` must each have LANES bytes to spare.
    """
    rows, width = begins.shape
    size = 0
    for row in range(rows):
        if width == 1 and begins[row, 0] == ends[row, 0]:  # A blank line would not be a row.
            out[size], out[size + 1] = QUOTE, QUOTE
            size += 2
        for column in range(width):
            size = _put_cell(text, np.int64(begins[row, column]), np.int64(ends[row, column]), out, size) + 1
            out[size - 1] = COMMA
        out[size - 1] = LF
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
