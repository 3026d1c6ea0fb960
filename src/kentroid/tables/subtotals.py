"""Find the rows that sum up the rows above them, in the midst of a table."""

import re
from itertools import takewhile

import numpy as np

from kentroid.tables.column import Column
from kentroid.tables.facts import Fact, shortened
from kentroid.tables.table import Table
from kentroid.tables.text_column import TextColumn

_LABEL = re.compile(r"(?:\b(?:sub)?totals?|[小合总] *计|汇总)[:： ]?$", re.IGNORECASE)
#: How such labels end, which is quick to look for in every row.
_ENDINGS = ("tal", "TAL", "als", "ALS", "al:", "AL:", "ls:", "al ", "计", "总", "：", "计:", "计 ")
_LABEL_COLUMNS, _SUMMED_COLUMNS = 3, 20
_ROUNDING = 1e-3


def mark_subtotals(table: Table) -> None:
    """Total is also a company, so the labels count only if most of their rows do add up."""
    labels: dict[int, str] = {}
    for column in table.columns[:_LABEL_COLUMNS]:
        if isinstance(column, TextColumn) and len(rows := column.rows_ending_in(_ENDINGS)):
            codes, cells = column.categories(rows, verbatim=True)
            chosen = np.array([bool(_LABEL.search(cell)) for cell in cells])[codes]
            labels.update(zip(rows[chosen].tolist(), (cells[code] for code in codes[chosen]), strict=True))
    if not labels:
        return
    rows = np.array(sorted(labels))
    sums = rows[_add_up(table, rows)].tolist()
    if 2 * len(sums) >= len(rows):
        proven = {labels[row] for row in sums}
        table.subtotals = rows[[labels[row] in proven for row in rows.tolist()]]
        first = int(table.subtotals[0])
        values = {"line": int(table.lines([first])[0]), "text": shortened(labels[first])}
        table.facts.append(Fact("subtotals", {"count": len(table.subtotals)} | values))


def _add_up(table: Table, rows: np.ndarray) -> np.ndarray:
    """Which of them hold, in some column, the sum of the rows since the last one or since the top."""
    found = np.zeros(len(rows), bool)
    columns = [c for c in table.columns if c.kind == "number" and not getattr(c, "number_doubt", "")]
    for column in columns[:_SUMMED_COLUMNS]:
        claimed = np.nan_to_num(column.numbers(rows))
        with np.errstate(all="ignore"):
            running, terms = _running_totals(table, column, rows)
            for sums, counts in ((np.diff(running, prepend=0), np.diff(terms, prepend=0)), (running, terms)):
                found |= (counts > 1) & (np.abs(claimed - sums) < _ROUNDING * np.abs(claimed))
    return found


def _running_totals(table: Table, column: Column, rows: np.ndarray) -> np.ndarray:
    """At each of `rows`, the sum of the other rows above it, and how many of those are not zero."""
    found, carried = [], np.zeros((2, 1))
    for batch in takewhile(lambda batch: batch.start <= rows[-1], table.batches()):
        values = np.nan_to_num(column.numbers(batch))
        own = rows[slice(*rows.searchsorted([batch.start, batch.stop]))] - batch.start
        values[own] = 0
        totals = carried + np.cumsum([values, values != 0], axis=1)
        found.append(totals[:, own])
        carried = totals[:, -1:]
    return np.hstack(found)
