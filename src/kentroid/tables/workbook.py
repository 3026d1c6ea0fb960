"""Excel and OpenDocument workbooks."""

import datetime
import os
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from io import BufferedReader
from itertools import chain, islice
from typing import Any
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError

import numpy as np
import python_calamine as calamine

from kentroid.support.allowance import Allowance
from kentroid.support.errors import InputError
from kentroid.tables.facts import Fact, listed
from kentroid.tables.grid import Grid, rows_per_grid
from kentroid.tables.layout import HEAD_ROWS, body_of, find_layout
from kentroid.tables.options import ReadOptions
from kentroid.tables.reader_sizes import workbook_bytes, workbook_columns
from kentroid.tables.sheet import Sheet
from kentroid.tables.sheet_markup import Padding, padded_cells, uncalculated_columns

MAX_UNPACKED_BYTES = 4 << 30
_BATCH_BYTES = 32 << 20
_DAMAGE = calamine.CalamineError, zipfile.BadZipFile, zlib.error, ParseError, ExpatError, NotImplementedError


def read_workbook(
    file: BufferedReader, source: str, options: ReadOptions, facts: list[Fact], allowance: Allowance
) -> Sheet:
    try:
        archive = _archive(file, source)
        held = workbook_bytes(archive, os.fstat(file.fileno()).st_size)
        allowance.admit(source, columns=workbook_columns(archive) if archive else 0, reader_bytes=held)
        file.seek(0)
        book = calamine.CalamineWorkbook.from_filelike(file)
        sheet = _named_sheet(book, options.sheet, source) if options.sheet else _likely_sheet(book, facts)
        padded = padded_cells(archive, sheet.name) if archive and sheet else {}
        formulas = uncalculated_columns(archive, sheet.name) if archive and sheet else set()
    except calamine.PasswordError as error:
        raise InputError(f"{source} is protected by a password. Save a copy without one.") from error
    except _DAMAGE as error:
        if "Cell limit" in str(error):
            raise InputError(
                f"{source} has a sheet that spans over 100 million cells. "
                "Delete any stray cell far from the table, or save it as CSV."
            ) from error
        raise InputError(
            f"{source} is damaged, or is not a workbook: {error}. If it is an archive, unpack it first."
        ) from error
    grids = _grids(sheet, options.skip_rows or 0, padded, held) if sheet else iter(())
    if sheet is None or (first := next(grids, None)) is None:
        raise InputError(
            f"{source} is empty." if sheet is None else f"{source}: the sheet {sheet.name!r} is empty."
        )
    layout = find_layout(first.part(0, HEAD_ROWS), options, source, facts)
    body = body_of(chain([first.part(layout.first_row)], grids), layout, options, facts)
    margin = (sheet.end or (0, 0))[1] + 1 - first.width
    return Sheet(
        source, "excel", layout.header, first.width, body, uncalculated=[at - margin for at in formulas]
    )


def _archive(file: BufferedReader, source: str) -> zipfile.ZipFile | None:
    """Every format but .xls is one."""
    if not file.peek(2).startswith(b"PK"):
        return None
    archive = zipfile.ZipFile(file)
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise InputError(f"{source} unpacks to over {MAX_UNPACKED_BYTES >> 30} GB. Save it as CSV.")
    return archive


def _load(book: calamine.CalamineWorkbook, name: str) -> calamine.CalamineSheet:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except calamine.MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _named_sheet(book: calamine.CalamineWorkbook, name: str, source: str) -> calamine.CalamineSheet:
    names = book.sheet_names
    found = [other for other in names if other.strip().casefold() == name.strip().casefold()]
    if not found and name.isdecimal() and 1 <= int(name) <= len(names):
        found = [names[int(name) - 1]]
    if not found:
        raise InputError(f"{source} has no sheet {name!r}. Its sheets are {listed(names, 20)}.")
    return _load(book, name if name in names else found[0])


def _likely_sheet(book: calamine.CalamineWorkbook, facts: list[Fact]) -> calamine.CalamineSheet | None:
    """The first visible sheet, unless a later one dwarfs it, as data does a cover note."""
    chosen, size, names = None, 0, []
    for entry in book.sheets_metadata:
        if (
            entry.typ == calamine.SheetTypeEnum.WorkSheet
            and entry.visible == calamine.SheetVisibleEnum.Visible
        ):
            sheet = _load(book, entry.name)
            names += [entry.name] * bool(sheet.height)
            if sheet.height * sheet.width > 5 * size:
                chosen, size = sheet, sheet.height * sheet.width
    if chosen and len(names) > 1:
        facts.append(Fact("sheet", {"sheet": chosen.name, "others": [n for n in names if n != chosen.name]}))
    return chosen


def _grids(sheet: calamine.CalamineSheet, skipped: int, padded: Padding, held: int) -> Iterator[Grid]:
    # A cell is a Python object on its way, and may be a long text.
    size = min(rows_per_grid(4 * sheet.width), max(HEAD_ROWS, sheet.height * _BATCH_BYTES // held))
    numbered = islice(_rows_as_shown(sheet, padded), skipped, None)
    rows = ((line, row) for line, row in numbered if any(not isinstance(c, str) or c.strip() for c in row))
    while batch := list(islice(rows, size)):
        values = [value for _, row in batch for value in row]
        grid = Grid.of(list(map(as_text, values)), len(batch[0][1]), [line for line, _ in batch])
        yield replace(grid, native=np.array([not isinstance(value, str) for value in values]))


def _rows_as_shown(sheet: calamine.CalamineSheet, padded: Padding) -> Iterator[tuple[int, list[Any]]]:
    """With their leading zeros, and with a cell that is merged downwards in each row that it spans."""
    if not sheet.end:
        return
    merges = defaultdict[int, list[tuple[int, int]]](list)
    with suppress(calamine.MergedCellsNotLoaded, calamine.MergedCellsNotSupported):
        for (top, left), (bottom, right) in sheet.merged_cell_ranges:
            merges[top + 1] += [(left, bottom + 1)] * (left == right)
    spanning: list[tuple[int, int, Any]] = []
    rows: Iterator[Any] = sheet.iter_rows(preserve_errors=True)
    for line, row in enumerate(rows, 1):
        columns = range(sheet.end[1] + 1 - len(row), sheet.end[1] + 1)
        for column, digits in padded.get(line, ()):
            if column in columns and isinstance(value := row[column - columns.start], float | int):
                text = as_text(value)
                row[column - columns.start] = text.zfill(digits) if text.isdigit() else value
        spanning = [span for span in spanning if span[1] >= line]
        for at, _, value in spanning:
            row[at] = value
        for column, last in merges.get(line, ()):
            if column in columns:
                spanning.append((column - columns.start, last, row[column - columns.start]))
        yield line, row


def as_text(value: Any) -> str:
    match value:
        case str():
            return value
        case float():
            return repr(value).removesuffix(".0")
        case bool():
            return "TRUE" if value else "FALSE"
        case datetime.datetime():
            return value.isoformat(" ")
        case datetime.timedelta():  # str would count whole days apart
            hours, rest = divmod(abs(value), datetime.timedelta(hours=1))
            return f"{'-' * (value.days < 0)}{hours}{str(rest)[1:]}"
        case calamine.CellError():
            return value.value
    return str(value)
