"""CSV and its kin: which character separates the cells, and whether each row has the right number."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from kentroid.support.errors import InputError
from kentroid.tables.facts import Fact
from kentroid.tables.grid import Grid, check_width
from kentroid.tables.layout import HEAD_ROWS, Layout, body_of, find_layout
from kentroid.tables.options import ReadOptions
from kentroid.tables.shapes import shape_of
from kentroid.tables.sheet import Sheet
from kentroid.tables.splitting import Split, Splitter

# In order of trust: commas are also in numbers and prose.
_DELIMITERS = "\t;|,"
_WIDE_COMMA = "，".encode()
_LINE_BREAK = re.compile(rb"\r\n?|\n")
_DECLARATION = re.compile(rb'"?sep=([^\r\n\x80-\xff])"?[,;]*[\r\n]', re.IGNORECASE)


def read_delimited(pieces: Iterator[bytes], source: str, options: ReadOptions, facts: list[Fact]) -> Sheet:
    start = b"".join(islice(pieces, 2))
    declared = _DECLARATION.match(start)
    skipped = max(options.skip_rows or 0, bool(declared))
    if skipped:
        start = b"".join(_LINE_BREAK.split(start, skipped)[skipped:])
    if re.match(rb"\s*<(?:!doctype|html|\?xml|table)", start, re.IGNORECASE):
        raise InputError(
            f"{source} is a web page or XML. Open it in a spreadsheet and save it as .xlsx or CSV."
        )
    delimiter = options.delimiter
    if delimiter is None:
        delimiter = declared[1].decode() if declared else _guess_delimiter(start, source)
        if not delimiter and _has_wide_commas(start):
            start, delimiter = start.replace(_WIDE_COMMA, b","), ","
            pieces = (piece.replace(_WIDE_COMMA, b",") for piece in pieces)
        facts.append(Fact("delimiter", {"delimiter": delimiter}) if delimiter else Fact("one_column"))
    splitter = Splitter(source, delimiter)
    counted = _head(splitter, start, 1, skipped + 1)
    check_width(int(counted.counts.max()), source)
    head = _head(splitter, start, int(counted.counts.max()), skipped + 1)
    # With commas and no quotes, one cell too many in every row is more likely a decimal comma.
    if delimiter != "," or start.startswith(b'"'):
        head = _name_row_labels(head)
    layout = find_layout(head.grid, options, source, facts)
    width = int(head.counts[layout.top]) if layout.header else _commonest(head.counts[layout.top :])
    layout = replace(layout, header=layout.header and layout.header[:width])
    checker = _WidthChecker(splitter, head, layout, width, options, facts)
    splits = splitter.split(chain([start], pieces), width, skipped + 1)
    grids = checker.checked(body_of(checker.noting(splits), layout, options, facts))
    return Sheet(source, "csv", layout.header, width, grids, delimiter or ",")


def _head(splitter: Splitter, start: bytes, width: int, line: int = 1) -> Split:
    head = next(splitter.split([start + b"\n"], width, line, HEAD_ROWS), None)
    if head is None:
        raise InputError(f"{splitter.source} is empty.")
    return head


def _commonest(counts: np.ndarray) -> int:
    votes = Counter(counts.tolist())
    return max(votes, key=lambda count: (votes[count], count), default=0)


def _guess_delimiter(start: bytes, source: str) -> str:
    """The one that gives the most rows the same number of cells."""
    scores = {}
    for delimiter in _DELIMITERS:
        with suppress(InputError):
            counts = _head(Splitter(source, delimiter), start, 1).counts
            usual = counts == _commonest(counts[counts > 1])
            below = counts[usual.argmax() :]
            if counts[0] > 1 and (counts > 1).mean() >= 0.5 or usual.sum() > 1 and (below > 1).mean() >= 0.8:
                scores[delimiter] = usual.sum()
    best = max(scores, key=scores.__getitem__, default="")
    if best not in ("", ","):
        return best
    lines = _head(Splitter(source, "", quotes=False), start, 1).grid
    first, *others = lines.strings(np.arange(len(lines)))
    if not best:
        words = [line.split() for line in others]
        aligned = len(set(map(len, words[len(words) // 2 :]))) == 1 and len(words[-1]) > 1
        spaced = aligned and len(first.split()) > 1 and not shape_of(others[-1]).date
        return (
            " "
            if spaced and 2 * sum(bool(shape_of(word).number) for word in words[-1]) > len(words[-1])
            else ""
        )
    # One name over cells like 12,5 is one column with decimal commas.
    return (
        "" if "," not in first and all(shape_of(line).number or "," not in line for line in others) else ","
    )


def _has_wide_commas(start: bytes) -> bool:
    """Whether the cells were typed with a Chinese keyboard's commas between them."""
    counts = [
        line.count(_WIDE_COMMA) for line in _LINE_BREAK.split(start, HEAD_ROWS)[:HEAD_ROWS] if line.strip()
    ]
    return len(counts) > 1 and min(counts) == max(counts) > 0


def _name_row_labels(head: Split) -> Split:
    """R writes no name, not even a blank, above the rows' labels."""
    grid, counts = head.grid, head.counts
    if (
        len(grid) < 2
        or counts[0] < 2
        or (counts[1:] != counts[0] + 1).any()
        or (head.extents[1:] < counts[1:]).all()
    ):
        return head
    labels = grid.strings(np.arange(1, len(grid)) * grid.width)
    numbered = labels == [str(number) for number in range(1, len(grid))]
    if not numbered and (len(set(labels)) < len(labels) or any(shape_of(label).number for label in labels)):
        return head
    header = Grid.of(["", *grid.row(0)[:-1]], grid.width, grid.lines[:1])
    return replace(head, grid=Grid.joined([header, grid.part(1)]), counts=np.full_like(counts, grid.width))


class _WidthChecker:
    """Refuses rows with too many or too few cells, unless they prove to be notes below the table."""

    def __init__(
        self,
        splitter: Splitter,
        head: Split,
        layout: Layout,
        width: int,
        options: ReadOptions,
        facts: list[Fact],
    ) -> None:
        self._splitter, self._width, self._facts = splitter, width, facts
        self._above = layout.first_row
        self._needed = max(
            (i + 1 for i, name in enumerate(layout.header or []) if name.strip(" ,;")), default=0
        )
        counts, extents = head.counts[layout.first_row :], head.extents[layout.first_row :]
        self._needed = self._needed or min(width, int(extents.max(initial=1)))
        # Some programs drop blank cells from the end of a row. They never write one there.
        trims = ((counts < self._needed) & (2 * counts > self._needed)).any() and (extents == counts).all()
        self._guessed = options.pad_rows is None
        self._pads = bool(trims) if options.pad_rows is None else options.pad_rows
        self._odd: list[tuple[np.ndarray, np.ndarray]] = []
        self._cut_line = 0

    def noting(self, splits: Iterable[Split]) -> Iterator[Grid]:
        for split in splits:
            above = min(self._above, len(split.grid))
            self._above -= above
            odd = above + np.flatnonzero(
                ((split.counts < self._needed) | (split.extents > self._width))[above:]
            )
            if len(odd):
                self._odd.append((split.grid.lines[:][odd], split.counts[odd]))
            if split.cut_short:
                self._cut_line = int(split.grid.lines[:][-1])
            yield split.grid.part(above)

    def checked(self, grids: Iterable[Grid]) -> Iterator[Grid]:
        padded, first = 0, 0
        for grid in filter(len, grids):
            for lines, counts in self._odd:
                present = np.isin(lines, grid.lines[:])
                lines, counts = lines[present], counts[present]
                refused = (
                    (counts > self._width) | (not self._pads) | (self._guessed & (lines == self._cut_line))
                )
                if refused.any():
                    raise self._error(int(lines[refused][0]), int(counts[refused][0]))
                padded, first = padded + len(lines), first or int(lines[0] if len(lines) else 0)
            self._odd = [odd for odd in self._odd if odd[0][-1] > grid.lines[:][-1]]
            yield grid
        if padded and self._guessed:
            self._facts.append(Fact("short_rows", {"count": padded, "line": first}))

    def _error(self, line: int, count: int) -> InputError:
        splitter = self._splitter
        if count > self._width:
            advice = (
                f"Put quotes round any cell that holds {splitter.delimiter!r}, or give another --delimiter."
            )
        elif line == self._cut_line:
            advice = "The file seems to be cut short. If it is whole, use --pad-rows or --skip-footer 1."
        else:
            advice = "If its last cells are only blank, use --pad-rows."
        return InputError(
            f"{splitter.source}, line {line}: the row has {count} cell(s), but the table has {self._width} "
            f"columns. {advice}"
        )
