"""An Excel workbook, in which text stays text and is never a formula or a link."""

import datetime
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from kentroid.support.errors import InputError
from kentroid.tables.output_batch import Batch
from kentroid.tables.table import Table

MAX_ROWS, MAX_COLUMNS, MAX_CELL_CHARACTERS = 1_048_575, 16_384, 32_767
_EXACT_DIGITS = 15
# Not 00042, +44 or 12%, which would no longer look as they were typed.
_PLAIN_NUMBER = re.compile(r" *-?(?:0|[1-9][\d.,]*|0?[.,]\d+)(?:[eE][-+]?\d+)? *")
_WHOLE = re.compile(rf" *-?\d{{{_EXACT_DIGITS + 1},}} *")
_FORMATS = {datetime.date: "yyyy-mm-dd", datetime.datetime: "yyyy-mm-dd hh:mm:ss", datetime.time: "hh:mm:ss"}


def check_fits_excel(table: Table, n_added: int) -> None:
    _check_size(table.n_rows, len(table.columns) + n_added)


def _check_size(rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS:
        raise InputError(
            f"An Excel sheet holds {MAX_ROWS:,} rows of {MAX_COLUMNS:,} columns, but the result has "
            f"{rows:,} rows of {columns:,}. Write it as CSV."
        )


def write_workbook(path: Path, names: list[str], batches: Iterable[Batch]) -> None:
    import xlsxwriter

    with TemporaryDirectory(prefix=".kentroid-", dir=path.parent) as scratch:
        book = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        # In place of the time of writing, so that one result always has the same bytes.
        book.set_properties({"created": datetime.datetime(1980, 1, 1)})
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        formats = {kind: book.add_format({"num_format": pattern}) for kind, pattern in _FORMATS.items()}
        sheet.freeze_panes(1, 0)
        sheet.set_row(0, None, bold)
        for column, name in enumerate(names):
            sheet.set_column(column, column, min(40, max(12, len(name.encode()) + 4)))
            _write_text(sheet, 0, column, name, name)
        line = 0
        for line, row in enumerate((row for batch in batches for row in _rows(batch)), 1):
            _check_size(line, len(names))
            for column, value in enumerate(row):
                if isinstance(value, bool):
                    sheet.write_boolean(line, column, value)
                elif isinstance(value, int | float):
                    if math.isfinite(value):
                        sheet.write_number(line, column, value)
                elif type(value) in formats:
                    sheet.write_datetime(line, column, value, formats[type(value)])
                    if line == 1 and isinstance(value, datetime.datetime):
                        sheet.set_column(column, column, 20)
                elif value:
                    _write_text(sheet, line, column, str(value), names[column])
        sheet.autofilter(0, 0, line, len(names) - 1)
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from error


def _write_text(sheet: Any, line: int, column: int, text: str, name: str) -> None:
    if len(text) > MAX_CELL_CHARACTERS:
        raise InputError(
            f"Row {line} of {name!r} has {len(text):,} characters, but an Excel cell holds "
            f"{MAX_CELL_CHARACTERS:,}. Write the result as CSV."
        )
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would copy this into the file as its own markup.
        sheet.write_rich_string(line, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(line, column, text)


def _rows(batch: Batch) -> Iterator[tuple[Any, ...]]:
    added = [
        [value.item() if isinstance(value, np.generic) else value for value in values]
        for values in batch.added
    ]
    return zip(*_typed_columns(batch), *added, strict=True)


def _typed_columns(batch: Batch) -> Iterator[list[Any]]:
    grid, table = batch.grid, batch.table
    if grid is None or table is None:
        return
    for column, position in zip(table.columns, batch.positions, strict=True):
        indices = np.arange(len(grid)) * grid.width + position
        cells = grid.strings(indices)
        if grid.native is not None:
            natives = grid.native[:][indices].tolist()
            yield [_restored(cell) if native else cell for cell, native in zip(cells, natives, strict=True)]
            continue
        numbers = [math.nan] * len(cells)
        if column.kind == "number" and not column.zero_padded:
            with suppress(InputError):  # A column that was not needed may be ambiguous, and stays text.
                numbers = column.numbers(batch.rows).tolist()
        yield [
            number
            if number == number and _PLAIN_NUMBER.fullmatch(cell) and not _WHOLE.fullmatch(cell)
            else cell
            for cell, number in zip(cells, numbers, strict=True)
        ]


def _restored(cell: str) -> Any:
    """The value that a typed format held, from its text."""
    if cell.lower() in ("true", "false"):
        return cell.lower() == "true"
    if _WHOLE.fullmatch(cell):
        return cell
    for parse in (
        float,
        datetime.date.fromisoformat,
        datetime.datetime.fromisoformat,
        datetime.time.fromisoformat,
    ):
        with suppress(ValueError):
            value = parse(cell)
            return value if getattr(value, "year", 1900) >= 1900 else cell
    return cell
