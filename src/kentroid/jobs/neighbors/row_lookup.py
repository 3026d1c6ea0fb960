"""Find the row that a user means by an ID."""

import re

import numpy as np

from kentroid.jobs.segments.preparation.learning import sample_rows
from kentroid.jobs.segments.preparation.roles import role_of_numbers, role_of_text
from kentroid.support.errors import InputError
from kentroid.support.identifiers import id_key
from kentroid.tables import Column, Table
from kentroid.tables.column import tidied
from kentroid.tables.facts import listed

#: Spreadsheets drop an ID's leading zeros, and may add decimals.
WHOLE_NUMBER = re.compile(r"0*(\d+)(?:\.0*)?")


def id_columns(table: Table) -> list[Column]:
    """Those that `kentroid fit` would leave out as identifiers."""
    rows, found = sample_rows(table), []
    for column in table.columns:
        if column.kind == "text":
            _, why = role_of_text(column, rows, asked=False)
        elif column.kind == "number":
            try:
                numbers = column.numbers(rows)
            except InputError:  # its decimal mark is in doubt, so it holds amounts
                continue
            _, why = role_of_numbers(column, "number", rows, numbers[np.isfinite(numbers)], asked=False)
        else:
            continue
        if why and why.key in ("identifier", "serial"):
            found.append(column)
    return found


def find_row(table: Table, wanted: str, columns: list[Column], may_be_number: bool) -> int:
    """The one row that has this ID in any of the columns.

    Failing that, it is a row's number if it `may_be_number`, unless the IDs are numbers too: then a customer
    who is not in the file would be taken for another.
    """
    matches = {column.name: rows for column in columns if (rows := _rows_with(table, column, wanted))}
    rows = sorted({row for some in matches.values() for row in some})
    if len(rows) > 1:
        advice = "the column with --id" if len(matches) > 1 else "a row's number with --by-number"
        raise InputError(
            f"{wanted!r} is in {listed(list(matches))} of {len(rows):,} rows, such as rows {rows[0] + 1} and "
            f"{rows[1] + 1} of {table.source}. Give {advice}."
        )
    if rows:
        return rows[0]
    if may_be_number and wanted.isdecimal() and all(column.kind != "number" for column in columns):
        return numbered_row(wanted, len(table), table.source)
    where = f"in {listed([column.name for column in columns])}" if columns else "in a column of IDs"
    raise InputError(
        f"{table.source} has no {wanted!r} {where}. "
        "Name another column with --id, or give a row's number with --by-number."
    )


def numbered_row(wanted: str, count: int, source: object) -> int:
    if not wanted.isdecimal() or not 1 <= int(wanted) <= count:
        raise InputError(f"--row must be a row's number in {source}, from 1 to {count:,}, not {wanted!r}.")
    return int(wanted) - 1


def _rows_with(table: Table, column: Column, wanted: str) -> list[int]:
    """The rows that have the ID as typed, else in another spelling, else apart from case and padding."""
    loose = _loosely(wanted)
    near = [
        (rows.start + at, cell)
        for rows in table.batches()
        for at, cell in enumerate(column.cells(rows))
        if (loose in cell.casefold() or not cell.isascii()) and _loosely(cell) == loose
    ]
    typed = [row for row, cell in near if cell.strip() == wanted]
    return typed or [row for row, cell in near if id_key(cell) == id_key(wanted)] or [row for row, _ in near]


def _loosely(cell: str) -> str:
    text = str(id_key(tidied(cell)) or "").casefold()
    return whole[1] if (whole := WHOLE_NUMBER.fullmatch(text)) else text
