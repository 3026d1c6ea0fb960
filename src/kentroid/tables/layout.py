"""Find the table in a file or sheet: under its titles and column names, and above its totals and notes."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from kentroid.support.errors import InputError
from kentroid.tables.facts import Fact, listed, shortened
from kentroid.tables.grid import Grid
from kentroid.tables.options import ReadOptions
from kentroid.tables.shapes import shape_of

HEAD_ROWS = 120
"""How many rows the guesses rest on. Titles may take up to half of them."""
_COLUMNS_JUDGED = 200
_FOOTER_ROWS, _ROWS_COMPARED = 30, 200
_YEARS = range(1900, 2101)
_TOTAL = re.compile(
    r"(?:(?:grand |sub-?)?totals?|sum|average|mean|summe|gesamt|totale|totaal|"
    r"合 *计|总 *计|小计|总和|汇总|平均值?)\W*",
    re.IGNORECASE,
)
_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_MEAN = re.compile("average|mean", re.IGNORECASE)
_NOTE = re.compile(r"[#*`※]\D|\(?\d+ rows?\b|\D{1,40}(?:：|:(?:\s|$))")


@dataclass(frozen=True)
class Layout:
    header: list[str] | None
    top: int
    """The table's first row, among the head's."""
    first_row: int
    """Its first row of data."""
    kinds: list[str]
    """What most cells of the first columns are: number, date, text, or nothing."""


def find_layout(head: Grid, options: ReadOptions, source: str, facts: list[Fact]) -> Layout:
    """`head` is the first rows that are not empty, after any that the user said to skip."""
    rows = _Head(head)
    searching = options.skip_rows is None
    top = rows.find_top() if searching else 0
    has_header = rows.is_header(top) if options.header is None else options.header
    if has_header is None:
        raise InputError(
            f"{source}, row {rows.lines[top]}: {listed(rows.filled[top])} could be column names or data. "
            "Say which with --header or --no-header."
        )
    if not has_header:
        top = next(row for row in range(top + 1) if row == top or not rows.is_title(row))
    if top:
        facts.append(Fact("title", {"count": top, "text": shortened(rows.filled[0][0])}))
    if options.header is None:
        facts.append(Fact("header", {"line": rows.lines[top]}) if has_header else Fact("no_header"))
    first_row, header = top + has_header, head.row(top) if has_header else None
    if header and searching and (joined := _two_row_header(head, rows, top)):
        header, first_row = joined
        if first_row > top + 1:
            facts.append(Fact("second_header", {"line": rows.lines[top + 1]}))
    if has_header and searching and rows.is_units(first_row):
        text = shortened(", ".join(rows.filled[first_row]))
        facts.append(Fact("units", {"line": rows.lines[first_row], "text": text}))
        first_row += 1
    return Layout(header, top, first_row, rows.column_kinds)


def _two_row_header(head: Grid, rows: "_Head", top: int) -> tuple[list[str], int] | None:
    """The names and the first row of data, if each of two rows names columns that the other leaves blank."""
    for upper in range(max(0, top - 1), min(top + 1, len(head) - 2)):
        pairs = [(a.strip(), b.strip()) for a, b in zip(head.row(upper), head.row(upper + 1), strict=True)]
        interlock = any(a and not b for a, b in pairs) and any(b and not a for a, b in pairs)
        both_names = rows.is_units(top + 1) if upper == top else rows.kinds[upper].count("text") > 1
        if interlock and both_names and rows.lines[upper + 1] == rows.lines[upper] + 1:
            return [b if b and (not a or b[0] not in "([（") else a for a, b in pairs], upper + 2
    return None


def _is_sentence(cell: str) -> bool:
    return len(cell.split()) > 4 or len(re.findall("[\u4e00-\u9fff]", cell)) > 9


def _kind(cell: str) -> str:
    shape = shape_of(cell)
    if shape.number and (shape.number.bound or shape.number.colons):  # as likely a name: <18, 09:30
        return "text"
    return "" if shape.missing_number else "number" if shape.number else "date" if shape.date else "text"


class _Head:
    def __init__(self, head: Grid) -> None:
        self.lines = head.lines[:].tolist()
        judged = np.arange(min(head.width, _COLUMNS_JUDGED))
        cells = [*map(str.strip, head.strings((np.arange(len(head))[:, None] * head.width + judged).ravel()))]
        self.rows = [cells[start : start + len(judged)] for start in range(0, len(cells), len(judged))]
        self.filled = [[cell for cell in row if cell.strip(",;")] or [""] for row in self.rows]
        self.kinds = [list(map(_kind, row)) for row in self.rows]
        self.body = range(len(head) // 2, len(head))
        votes = [Counter(filter(None, kinds)) for kinds in zip(*self.kinds[self.body.start :], strict=True)]
        self.column_kinds = [
            max(vote, key=lambda kind: (vote[kind], kind != "text"), default="") for vote in votes
        ]
        self.typed = [index for index, kind in enumerate(self.column_kinds) if kind in ("number", "date")]
        self.usual = sorted(len(self.filled[row]) for row in self.body)[len(self.body) // 2]

    def find_top(self) -> int:
        """The row of column names, or else the first wide row."""
        above = range(self.body.start + 1)
        wide = [row for row in above if self._is_wide(row)] or [0]
        if not self.typed:
            full = [row for row in wide if len(self.filled[row]) >= self.usual]
            # A first row with a blank name or two is still the header, unless a gap sets it apart.
            return full[0] if full and self._follows_gap(full[0]) else wide[0]
        names = [row for row in wide if self._is_names(row)]
        data = [row for row in wide if len(self.filled[row]) >= self.usual and row not in names]
        # Over a narrow table, "Exported, 2024-01-31" looks like data, and only the gap below it tells.
        for row in names:
            if (
                self._follows_gap(row)
                and len(self.filled[row]) >= self.usual
                and self._starts_table(row, data)
            ):
                return row
        names = [row for row in names if not data or row < data[0]]
        return max(names, key=self._promise, default=wide[0])

    def is_header(self, row: int) -> bool | None:
        """None if it could be either."""
        if len(self.rows) == 1:
            return "number" not in self.kinds[0] and "date" not in self.kinds[0]
        if len(self.rows[row]) == 1 and not self.typed and _is_sentence(self.rows[row][0]):
            return self.rows[row][0].endswith(("?", "？", ":", "："))  # a survey's question
        if not self.typed:
            return 2 * sum(self._recurs(row, column) for column in range(len(self.rows[row]))) <= self.usual
        if self._is_names(row):
            return True
        _, odd = self._fit(row)
        return None if odd or self._counts_off(row) else False

    def is_title(self, row: int) -> bool:
        return len(self.filled[row]) == 1 < self.usual and _kind(self.filled[row][0]) == "text"

    def is_units(self, row: int) -> bool:
        if row >= len(self.rows) - 1:
            return False
        if self.typed and not "".join(self.rows[row]).strip("-–—:"):
            return not any(self._recurs(row, column) for column in self.typed)
        fitting, odd = self._fit(row)
        words = [column for column, kind in enumerate(self.kinds[row]) if kind == "text"]
        if fitting or not odd or any(self._recurs(row, column) for column in words):
            return False
        cells = [self.rows[row][column] for column in words]
        if not cells or any(cell[0] in "<>≤≥" for cell in cells):  # beyond what an instrument measures
            return False
        return all(cell[0] in "([（" for cell in cells) or (odd == len(words) and len(self.rows[row]) > 1)

    def _promise(self, row: int) -> tuple[bool, bool, int]:
        """Which of several rows of words is the header: not data, not a comment, and with the most names."""
        return self._fit(row)[0] == 0, not self.rows[row][0].startswith("# "), len(set(self.filled[row]))

    def _is_wide(self, row: int) -> bool:
        # The first column, if it labels the rows, often has no name.
        return 2 * len(self.filled[row]) + (not self.rows[row][0] and self.usual == 2) > self.usual

    def _fit(self, row: int) -> tuple[int, int]:
        """How many of its cells in columns of numbers and dates are such, and how many are something else."""
        agree = [
            self.kinds[row][column] == self.column_kinds[column]
            for column in self.typed
            if self.kinds[row][column]
        ]
        return sum(agree), len(agree) - sum(agree)

    def _is_names(self, row: int) -> bool:
        fitting, odd = self._fit(row)
        if odd >= max(1, fitting):
            return True
        if not self._counts_off(row):
            return False
        fractions = any("." in self.rows[other][column] for other in self.body for column in self.typed)
        numbers = self._numbers(row)
        whole = all(number.is_integer() for number in numbers)
        return len(numbers) > 1 and (
            odd > 0 or numbers[0] in _YEARS or (whole and fractions and len(numbers) > 2)
        )

    def _counts_off(self, row: int) -> bool:
        """Whether its numbers, unlike the other rows', could be names."""
        others = [other for other in self.body if other != row]
        return _could_be_names(self._numbers(row)) and not any(
            _could_be_names(self._numbers(o)) for o in others
        )

    def _numbers(self, row: int) -> list[float]:
        cells = (self.rows[row][column] for column in self.typed)
        return [float(cell) for cell in cells if _PLAIN_NUMBER.fullmatch(cell)]

    def _follows_gap(self, row: int) -> bool:
        return row > 0 and self.lines[row] - self.lines[row - 1] > 1

    def _starts_table(self, row: int, data: list[int]) -> bool:
        alone = not self._follows_gap(row + 1) if row + 1 < len(self.rows) else False
        above = sum(other < row for other in data)
        return alone and above <= 3 and self._fit(row)[0] == 0 and self.rows[row] not in self.rows[:row]

    def _recurs(self, row: int, column: int) -> bool:
        cells = self.rows[row]
        return bool(cells[column]) and any(
            other[column] == cells[column] and other != cells for other in self.rows[row + 1 :]
        )


def _could_be_names(numbers: list[float]) -> bool:
    """Columns are often named 0, 1, 2 (as pandas does), by year, or by even steps such as wavelengths."""
    if not numbers or len(set(numbers)) < len(numbers):
        return False
    steps = {round(after - before, 9) for before, after in pairwise(numbers)}
    return (
        numbers == list(range(max(2, len(numbers))))
        or all(number.is_integer() and int(number) in _YEARS for number in numbers)
        or (len(numbers) > 2 and len(steps) == 1)
    )


def body_of(grids: Iterable[Grid], layout: Layout, options: ReadOptions, facts: list[Fact]) -> Iterator[Grid]:
    """The rows of data, given the rows from the first of those on."""
    repeats: list[int] = []
    held: deque[Grid] = deque()
    for grid in grids:
        if layout.header and options.skip_rows is None and (rows := _rows_equal_to(grid, layout.header)):
            repeats += grid.lines[:][rows].tolist()
            grid = grid.without(rows)
        held.append(grid)
        while sum(map(len, held)) - len(held[0]) > (options.skip_footer or _FOOTER_ROWS):
            yield held.popleft()
    if repeats:
        facts.append(Fact("repeated_header", {"count": len(repeats), "line": repeats[0]}))
    if not held:
        return
    last = Grid.joined(held)
    if options.skip_footer is not None:
        end = max(0, len(last) - options.skip_footer)
    elif (end := _footer_start(last, layout)) < len(last):
        text = shortened(next(filter(str.strip, last.row(end))))
        facts.append(
            Fact("footer", {"count": len(last) - end, "line": int(last.lines[:][end]), "text": text})
        )
    yield last.part(0, end)


def _rows_equal_to(grid: Grid, header: list[str]) -> list[int]:
    wanted = Grid.of(header, len(header))
    if grid.width == 1 or not len(grid.text):
        return []
    starts, text = grid.offsets[:][:: grid.width], grid.text[:]
    rows = np.flatnonzero(np.diff(starts) == len(wanted.text))
    for at, byte in enumerate(wanted.text[:64]):
        rows = rows[text[starts[rows] + at] == byte]
    return [row for row in rows.tolist() if grid.row(row) == header]


def _footer_start(grid: Grid, layout: Layout) -> int:
    start, kinds = len(grid), dict(enumerate(layout.kinds))
    typed = "number" in layout.kinds or "date" in layout.kinds
    for row in range(len(grid) - 1, max(0, len(grid) - _FOOTER_ROWS), -1):
        cells = {column: cell.strip() for column, cell in enumerate(grid.row(row)) if cell.strip(" ,;")}
        if not cells:
            break
        (column, first), *others = cells.items()
        if _TOTAL.fullmatch(first) and others and all(_kind(cell) != "text" for _, cell in others):
            if not _sums_up(grid, row, cells):
                break
            start = row
        elif first.startswith("```") and not others:  # pasted with its code fence
            start = row
        elif typed and _kind(first) == "text" and len(cells) <= grid.width // 2:
            if first in _column_above(grid, row, column):
                break
            after_gap = _has_gap_above(grid, row)
            prose = not others and (" " in first or not first.isascii())
            misplaced = after_gap or kinds.get(column) != "text"
            # Among sentences, one that starts with "Note:" is one more sentence.
            stands_out = (
                column == 0 and not others and not any(map(_is_sentence, _column_above(grid, row, 0)))
            )
            if _NOTE.match(first) and (misplaced or stands_out) or prose and misplaced:
                start = row
            elif others:
                break
        else:
            break
    return start


def _column_above(grid: Grid, row: int, column: int) -> list[str]:
    rows = np.arange(max(0, row - _ROWS_COMPARED), row)
    return [cell.strip() for cell in grid.strings(rows * grid.width + column)]


def _has_gap_above(grid: Grid, row: int) -> bool:
    """Whether blank lines set it apart, in a table that has none between its rows."""
    steps = np.diff(grid.lines[: row + 1])
    return bool(steps[-1] > np.median(steps) + sum(cell.count("\n") for cell in grid.row(row - 1)))


def _sums_up(grid: Grid, row: int, cells: dict[int, str]) -> bool:
    """Whether a row labelled as a total or a mean is one. Total is also a company, and Average a rating."""
    (column, label), *others = cells.items()
    labels = _column_above(grid, row, column)
    if label in labels:
        return False
    if not label.isascii() or "text" not in map(_kind, labels) or _has_gap_above(grid, row):
        return True
    if _MEAN.match(label):
        return len(set(labels)) > max(5, len(labels) / 2) or bool(_TOTAL.fullmatch(labels[-1]))
    terms = (
        (
            cell,
            [
                term
                for term, name in zip(_column_above(grid, row, at), labels, strict=True)
                if not _TOTAL.fullmatch(name)
            ],
        )
        for at, cell in others[:_COLUMNS_JUDGED]
    )
    return any(_size(cell) > max(map(_size, above), default=0) for cell, above in terms) or " " in label


def _size(cell: str) -> float:
    """Of the number in it, taking a doubtful mark as in 1,234.567."""
    if not (number := shape_of(cell).number):
        return 0
    return int(re.sub(r"\D", "", cell)[: number.digits]) * 10.0 ** number.power_of_ten(".")
