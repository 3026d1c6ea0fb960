"""Settle what 1.234 and 01/02/2024 mean.

A flag decides first, then the column's other cells, then the other columns. Failing those, an earlier file
and the custom of the format must agree. Otherwise the column refuses to be read, and names the flag.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

from kentroid.tables.facts import Fact
from kentroid.tables.number_spelling import OTHER_MARK
from kentroid.tables.options import Hints, ReadOptions
from kentroid.tables.table import Table
from kentroid.tables.text_column import TextColumn

_CONVINCING = 30
_ORDER_WORDS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


def settle(table: Table, options: ReadOptions, hints: Hints | None, delimiter: str = ",") -> None:
    columns = [column for column in table.columns if isinstance(column, TextColumn)]
    earlier = {column.name: hint for name, hint in (hints or {}).items() if (column := table.find(name))}
    decimals = _Decimals(table, [column for column in columns if column.kind == "number"], delimiter)
    orders = {order for column in columns if column.kind == "date" for order in _shown_order(column)}
    for column in columns:
        hint = earlier.get(column.name, {})
        found = decimals.settle(column, options.decimal, hint.get("decimal"))
        found |= _settle_order(table, column, options.date_order, orders, hint.get("date_order"))
        if found and column.kind != "text":
            table.hints[column.name] = found
    numbers = [column for column in columns if column.kind == "number" and not column.number_doubt]
    if options.decimal is None:
        table.facts += [*_decimal_facts(numbers), *decimals.warnings()]
    if options.date_order is None:
        table.facts += _order_facts(table)
    table.facts += filter(None, map(_mixed_units, numbers))
    table.facts += filter(None, map(_clock_fact, numbers))


class _Decimals:
    def __init__(self, table: Table, numbers: list[TextColumn], delimiter: str) -> None:
        self._table, self._delimiter = table, delimiter
        self._in_file = {mark for column in numbers if not column.native for mark in _shown_marks(column)}
        # Like 950 and 1,200. If that were a decimal mark, some cells would have fewer digits after it.
        self._grouping: Counter[str] = Counter()
        for column in numbers:
            if max((s.digits for s, _, _ in column.spellings() if not s.mark), default=0) in (2, 3):
                for spelling, count, _ in column.spellings():
                    self._grouping[spelling.mark] += count * spelling.doubtful
        self._assumed: list[TextColumn] = []

    def settle(self, column: TextColumn, given: str | None, hint: str | None) -> dict[str, str]:
        doubts = _doubts(column)
        stored_point = column.native and "." in doubts
        if stored_point and len(doubts) == 1:
            return {}
        marks = {given} if given else _shown_marks(column)
        if doubts and not marks:
            marks = self._in_file or self._by_custom(column, next(iter(doubts)), hint)
        if len(marks) == 1 and not (stored_point and marks == {","}):
            (column.decimal,) = marks
            return {"decimal": column.decimal}
        if doubts:
            mark, (row, cell) = next(iter(doubts.items()))
            advice = "Name the decimal mark with --decimal '.' or --decimal ','."
            if self._table.format == "frame":
                advice = "Convert the column to numbers first."
            column.number_doubt = (
                f"{self._table.place(row)}, column {column.name!r}: in {cell!r}, {mark!r} could be the "
                f"decimal mark or separate thousands. {advice}"
            )
        return {}

    def _by_custom(self, column: TextColumn, mark: str, hint: str | None) -> set[str]:
        # Commas between cells go with a decimal point. Tabs mostly do, and semicolons go with either.
        if self._delimiter == "," or (self._delimiter != ";" and mark == "." and not self._grouping["."]):
            if mark == "." and not hint and (self._delimiter != "," or self._grouping["."]):
                self._assumed += [column] * (column.kind == "number")
            return {".", hint or "."}
        if hint:
            return {hint}
        return {OTHER_MARK[mark]} if self._grouping[mark] >= _CONVINCING else set()

    def warnings(self) -> Iterator[Fact]:
        if self._assumed:
            _, cell = _doubts(self._assumed[0])["."]
            yield Fact(
                "assumed_decimal", {"columns": [column.name for column in self._assumed], "text": cell}
            )


def _doubts(column: TextColumn) -> dict[str, tuple[int, str]]:
    """For each mark that could be read both ways, the first such row and cell."""
    found: dict[str, tuple[int, str]] = {}
    for spelling, _, example in column.spellings():
        if spelling.doubtful:
            found.setdefault(spelling.mark, example)
    return found


def _shown_marks(column: TextColumn) -> set[str]:
    spellings = [spelling for spelling, _, _ in column.spellings()]
    return {spelling.mark for spelling in spellings if spelling.mark and not spelling.doubtful}


def _shown_order(column: TextColumn) -> list[str]:
    return column.date_evidence.orders if len(column.date_evidence.orders) == 1 else []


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
    advice = "Convert the column to dates first." if table.format == "frame" else f"Say which with {choices}."
    column.date_doubt = (
        f"{table.place(evidence.example)}, column {column.name!r}: the date "
        f"{column.cells([evidence.example])[0]!r} can be read in more than one way. {advice}"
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


def _clock_fact(column: TextColumn) -> Fact | None:
    examples = {spelling.colons: example for spelling, _, example in column.spellings() if spelling.colons}
    if not examples:
        return None
    row, cell = examples[min(examples)]
    values = {"column": column.name, "text": cell, "value": f"{column.numbers([row])[0]:.15g}"}
    return Fact("mixed_clocks" if len(examples) > 1 else "seconds" if 2 in examples else "clock", values)


def _mixed_units(column: TextColumn) -> Fact | None:
    examples = {
        spelling.measure or spelling.unit: cell
        for spelling, _, (_, cell) in column.spellings()
        if cell.strip() != "0"
    }
    if "%" in examples and "" in examples:
        row, cell = next(example for s, _, example in column.spellings() if example[1] == examples[""])
        value = f"{100 * column.numbers([row])[0]:.12g}%"
        return Fact("mixed_percent", {"column": column.name, "text": cell, "value": value})
    marked = [cell for unit, cell in examples.items() if unit]
    if len(marked) > 1:
        return Fact("mixed_units", {"column": column.name, "text": marked[0], "other": marked[1]})
    return None
