"""Compiled loops that split CSV text into cells, and reduce each cell to a shape and its digits."""

import numpy as np

from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.decorators import inline, kernel
from kentroid.kernels.jit.vector import bits, load, lowest_bit, store

TAB, LF, CR, SPACE, QUOTE, COMMA, ZERO, NINE, SEMICOLON, BACKSLASH = b'\t\n\r ",09;\\'
NO_BYTE = 0xFF
"""It is never part of UTF-8."""
LANES = 32

# Codes that every column has. A cell with one of the last two keeps its whole fingerprint in `high`.
EMPTY, PROSE, DECLARED_MISSING, FIRST_SHAPE = range(4)
MAX_SHAPES = 1024
# The rest are kept for shapes like those of numbers, so that stray words cannot crowd them out.
MAX_WORD_SHAPES = 768
SHAPE_SLOTS = 2 * MAX_SHAPES
MAX_SHAPE_BYTES = 64
WORD_DIGITS = 18
"""How many digits go in each of a cell's two 64-bit words."""
_WIDE_ZERO = int.from_bytes("０".encode())
_CACHED_ROWS = 256
MIX = np.uint64(0x9E3779B97F4A7C15)


@inline
def _ends_cell(byte: int, delimiter: int) -> bool:
    return (byte == delimiter) | (byte == LF) | (byte == CR)


@inline
def _past_spaces(data: Array, at: int) -> int:
    while at < len(data) and data[at] == SPACE:
        at += 1
    return at


@inline
def _copy_bare(data: Array, at: int, delimiter: int, text: Array, end: int) -> tuple[int, int]:
    """Returns where the cell ends in `data` and in `text`."""
    while at + LANES <= len(data):
        run = load(data, at, LANES)
        store(text, end, run)
        stops = bits(run == delimiter) | bits(run == LF) | bits(run == CR)
        if stops:
            return at + lowest_bit(stops), end + lowest_bit(stops)
        at, end = at + LANES, end + LANES
    while at < len(data) and not _ends_cell(data[at], delimiter):
        text[end] = data[at]
        at, end = at + 1, end + 1
    return at, end


@inline
def _copy_quoted(data: Array, at: int, escape: int, text: Array, end: int) -> tuple[int, int, int]:
    """Returns the place of the closing quote, the end of the copy, and the number of line breaks."""
    breaks = 0
    while at < len(data):
        byte = data[at]
        following = data[at + 1] if at + 1 < len(data) else np.uint8(0)
        if byte == escape and following in (QUOTE, escape):
            byte, at = following, at + 1
        elif byte == QUOTE:
            break
        breaks += byte == LF or (byte == CR and following != LF)
        text[end] = byte
        end += 1
        at += 1
    return at, end, breaks


@inline
def _is_filled(text: Array, begin: int, end: int) -> bool:
    # A spreadsheet that took the wrong separator pads each line with its own.
    while begin < end and (text[begin] <= SPACE or text[begin] == COMMA or text[begin] == SEMICOLON):
        begin += 1
    return begin < end


@kernel
def split_rows(
    data: Array,
    final: bool,
    delimiter: int,
    quote: int,
    keep_blank: bool,
    line: int,
    width: int,
    text: Array,
    offsets: Array,
    lines: Array,
    counts: Array,
) -> tuple[int, int, int, bool]:
    """Copy whole rows' cells to `text` without their quotes, each row padded or cut to `width`.

    `counts` gets each row's number of cells, and its number up to the last filled one. Returns the rows
    made, the bytes used, the next line's number, and whether that line has a quote that is never closed.
    """
    size, start, rows = len(data), 0, 0
    offsets[0] = 0
    while start < size and rows < len(lines):
        first = rows * width
        at, end, breaks, cells, filled = start, np.int64(offsets[first]), 0, 0, 0
        while True:
            begin, opening, quoted = end, _past_spaces(data, at), False
            if delimiter == SPACE:
                at = opening
            if opening < size and data[opening] == quote:
                # Failing the standard, a quote within quotes may follow a backslash, as databases write it.
                runs_on = False
                for escape in (QUOTE, BACKSLASH):
                    closing, end, inner = _copy_quoted(data, opening + 1, escape, text, begin)
                    after = closing + 1 if delimiter == SPACE else _past_spaces(data, closing + 1)
                    if after >= size and not final:
                        return rows, start, line, False
                    quoted = closing < size and (after >= size or _ends_cell(data[after], delimiter))
                    if quoted:
                        break
                    runs_on |= inner > 0 or closing >= size
                if quoted:
                    at, breaks = after, breaks + inner
                # Tab-separated files are often written without quoting, so there a quote may be just text.
                elif runs_on and delimiter != TAB:
                    return rows, start, line + breaks, True
            if not quoted:
                at, end = _copy_bare(data, at, delimiter, text, begin)
            cells += 1
            # In a table of one column, "" is how a blank cell is told from a blank line.
            if _is_filled(text, begin, end) or (quoted and delimiter == NO_BYTE):
                filled = cells
            if cells <= width:
                offsets[first + cells] = end
            if at >= size or data[at] != delimiter:
                break
            at += 1
        if not final and (at >= size or (at == size - 1 and data[at] == CR)):
            break
        if filled or keep_blank:
            for cell in range(cells, width):
                offsets[first + cell + 1] = end
            lines[rows], counts[rows, 0], counts[rows, 1] = line, cells, filled
            rows += 1
        start = min(size, at + 1 + (at + 1 < size and data[at] == CR and data[at + 1] == LF))
        line += breaks + 1
    return rows, start, line, False


@inline
def _shape_of(text: Array, begin: int, end: int) -> tuple[np.uint64, np.uint64, np.uint64, int]:
    """A hash of the cell with its digits masked, the digits in two words, and how many there are."""
    shape, high, low, digits, recent = MIX, np.uint64(0), np.uint64(0), 0, 0
    for at in range(begin, end):
        byte = np.int64(text[np.uint64(at)])
        recent = (recent << 8 | byte) & 0xFFFFFF
        if (ZERO <= byte <= NINE or _WIDE_ZERO <= recent <= _WIDE_ZERO + 9) and digits < 2 * WORD_DIGITS:
            digit = np.uint64(byte & 15)
            if digits < WORD_DIGITS:
                high = high * np.uint64(10) + digit
            else:
                low = low * np.uint64(10) + digit
            # A leading zero is part of the shape: 0.125 has no thousands, and 007 is a code.
            byte = ZERO + ((digits > 0) | (digit > 0))
            digits += 1
        shape = (shape ^ np.uint64(byte)) * MIX
    return (shape ^ shape >> np.uint64(32)) * MIX, high, low, digits


@kernel
def reduce_cells(
    text: Array,
    offsets: Array,
    first: int,
    last: int,
    missing: Array,
    slots: Array,
    hashes: Array,
    examples: Array,
    known: Array,
    codes: Array,
    highs: Array,
    lows: Array,
) -> None:
    """Give each cell of the columns from `first` up to `last` the code of its shape, and its digits.

    Each column has a hash table of its `known` shapes, in `slots` and `hashes`. `examples` gets the row in
    which a new shape is first seen. `missing` has the fingerprints of further spellings of a blank.
    """
    width, rows = codes.shape
    for top in range(0, rows, _CACHED_ROWS):
        for column in range(first, last):
            for row in range(top, min(rows, top + _CACHED_ROWS)):
                begin, end = offsets[row * width + column], offsets[row * width + column + 1]
                shape, high, low, digits = _shape_of(text, begin, end)
                fingerprint = shape + high + low * MIX
                slot = np.int64(shape >> np.uint64(40)) % SHAPE_SLOTS
                while slots[column, slot] and hashes[column, slots[column, slot]] != shape:
                    slot = (slot + 1) % SHAPE_SLOTS
                code = np.int64(slots[column, slot])
                for spelling in missing:
                    if spelling == fingerprint:
                        code = DECLARED_MISSING
                if code == EMPTY and begin < end:
                    room = MAX_SHAPES if digits and end - begin - digits <= 8 else MAX_WORD_SHAPES
                    code = PROSE
                    if known[column] < room and end - begin <= MAX_SHAPE_BYTES and digits < 2 * WORD_DIGITS:
                        code = known[column]
                        known[column] += 1
                        slots[column, slot], hashes[column, code], examples[column, code] = code, shape, row
                if code in (PROSE, DECLARED_MISSING):
                    high, low = fingerprint, np.uint64(0)
                codes[column, row], highs[column, row], lows[column, row] = code, high, low
