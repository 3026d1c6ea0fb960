"""Settle what 1.234 and 01/02/2024 mean.

A flag decides first, then the column's other cells, then the other columns. Failing those, an earlier file
and the custom of the format must agree. Otherwise the column refuses to be read, and names the flag.
"""

from collections import defaultdict
from collections.abc import Iterator

from kentroid.tables.facts import Fact
from kentroid.tables.number_spelling import OTHER_MARK
from kentroid.tables.options import Hints, ReadOptions
from kentroid.tables.table import Table
from kentroid.tables.text_column import TextColumn

_ORDER_WORDS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


def settle(table: Table, options: ReadOptions, hints: Hints | None, delimiter: str = ",") -> None:
    columns = [column for column in table.columns if isinstance(column, TextColumn)]
    earlier = {name.casefold(): hint for name, hint in (hints or {}).items()}
    marks = {mark for column in columns if column.kind == "number" for mark in _shown_marks(column)}
    orders = {order for column in columns if column.kind == "date" for order in _shown_order(column)}
    for column in columns:
        hint = earlier.get(column.name.casefold(), {})
        found = _settle_decimal(table, column, options.decimal, marks, hint.get("decimal"), delimiter)
        found |= _settle_order(table, column, options.date_order, orders, hint.get("date_order"))
        if found and column.kind != "text":
            table.hints[column.name] = found
    numbers = [column for column in columns if column.kind == "number" and not column.number_doubt]
    if options.decimal is None:
        table.facts += _decimal_facts(numbers)
    if options.date_order is None:
        table.facts += _order_facts(table)
    table.facts += filter(None, map(_mixed_units, numbers))


def _shown_marks(column: TextColumn) -> set[str]:
    spellings = [spelling for spelling, _, _ in column.spellings()]
    return {spelling.mark for spelling in spellings if spelling.mark and not spelling.doubtful}


def _shown_order(column: TextColumn) -> list[str]:
    return column.date_evidence.orders if len(column.date_evidence.orders) == 1 else []


def _settle_decimal(
    table: Table, column: TextColumn, given: str | None, in_file: set[str], hint: str | None, delimiter: str
) -> dict[str, str]:
    doubts = [(spelling.mark, example) for spelling, _, example in column.spellings() if spelling.doubtful]
    if column.native and all(mark == "." for mark, _ in doubts):
        return {}
    marks = {given} if given else _shown_marks(column)
    if doubts and not marks:
        mark = doubts[0][0]
        # Commas between cells go with a decimal point. So do tabs, but those files may hold either mark.
        custom = "." if delimiter == "," or (delimiter != ";" and mark == ".") else None
        marks = _implied_by_lengths(column, mark) or in_file or set(filter(None, (hint, custom)))
    if len(marks) == 1 and not (column.native and marks == {","} and any(m == "." for m, _ in doubts)):
        (column.decimal,) = marks
        return {"decimal": column.decimal}
    if doubts:
        mark, (row, cell) = doubts[0]
        column.number_doubt = (
            f"{table.place(row)}, column {column.name!r}: in {cell!r}, {mark!r} could be the decimal mark or "
            f"separate thousands. Name the decimal mark with --decimal {mark} or --decimal {OTHER_MARK[mark]}"
        )
    return {}


def _implied_by_lengths(column: TextColumn, mark: str) -> set[str]:
    """Among many like 950 and 1,200, a decimal mark would sometimes have fewer digits after it."""
    whole = [(spelling.digits, count) for spelling, count, _ in column.spellings() if not spelling.mark]
    doubtful = sum(count for spelling, count, _ in column.spellings() if spelling.doubtful)
    grouped = doubtful >= 10 and max(whole, default=(0, 0))[0] == 3
    return {OTHER_MARK[mark]} if grouped else set()


def _settle_order(
    table: Table, column: TextColumn, given: str | None, in_file: set[str], hint: str | None
) -> dict[str, str]:
    evidence = column.date_evidence
    if not (spellings := column.ordered_dates()) or not (given or evidence.orders):
        return {}
    orders = {given} if given else set(evidence.orders)
    custom = {"dmy"} if all(spelling.dotted for spelling in spellings) else set()
    if len(orders) > 1:
        orders = orders & in_file or orders & {hint} or orders & custom or orders
    if len(orders) == 1:
        (column.date_order,) = orders
        column.n_dates = evidence.valid.get(column.date_order, 0)
        return {"date_order": column.date_order}
    choices = " or ".join(f"--date-order {order} ({_ORDER_WORDS[order]})" for order in sorted(orders))
    column.date_doubt = (
        f"{table.place(evidence.example)}, column {column.name!r}: the date "
        f"{column.cells([evidence.example])[0]!r} can be read in more than one way. Say which with {choices}."
    )
    return {}


def _decimal_facts(columns: list[TextColumn]) -> Iterator[Fact]:
    """One example for each mark, unless it is the plain decimal point."""
    found = defaultdict(list)
    for column in columns:
        for spelling, _, example in column.spellings():
            if spelling.grouped or spelling.mark == "," or (spelling.doubtful and column.decimal == ","):
                found[column.decimal].append((column, example))
                break
    for cases in found.values():
        column, (row, cell) = cases[0]
        names, value = [other.name for other, _ in cases], f"{column.numbers([row])[0]:.15g}"
        yield Fact("decimal", {"columns": names, "text": cell, "value": value})


def _order_facts(table: Table) -> Iterator[Fact]:
    for order in _ORDER_WORDS:
        if names := [name for name, hint in table.hints.items() if hint.get("date_order") == order]:
            yield Fact("date_order", {"columns": names, "order": order})


def _mixed_units(column: TextColumn) -> Fact | None:
    examples = {spelling.unit: cell for spelling, _, (_, cell) in column.spellings() if cell.strip() != "0"}
    if "%" in examples and "" in examples:
        return Fact("mixed_percent", {"column": column.name, "text": examples["%"], "other": examples[""]})
    marked = [cell for unit, cell in examples.items() if unit]
    if len(marked) > 1:
        return Fact("mixed_units", {"column": column.name, "text": marked[0], "other": marked[1]})
    return None
