"""What was guessed or left out while reading, as sentences in English and Chinese."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple


class _Wording(NamedTuple):
    flag: str
    warning: bool
    en: str
    zh: str


_WORDINGS = {
    "encoding": _Wording(
        "--encoding",
        False,
        "The text is read as {encoding}, which gives {text!r}.",
        "文本按 {encoding} 读取，例如 {text!r}。",
    ),
    "delimiter": _Wording(
        "--delimiter", False, "Cells are separated by {delimiter}.", "单元格以{delimiter}分隔。"
    ),
    "one_column": _Wording("--delimiter", False, "Each line is one cell.", "每行只有一个单元格。"),
    "sheet": _Wording(
        "--sheet",
        True,
        "Read the sheet {sheet!r}, and not {others}.",
        "读取了工作表 {sheet!r}，未读取 {others}。",
    ),
    "header": _Wording("--no-header", False, "The column names are in row {line}.", "列名在第 {line} 行。"),
    "no_header": _Wording(
        "--header",
        True,
        "The first row was read as data, so the columns are called column_1, column_2 and so on.",
        "第一行按数据读取，各列依次命名为 column_1、column_2 等。",
    ),
    "title": _Wording(
        "--skip-rows",
        False,
        "Left out {count} row(s) above the table, starting with {text!r}.",
        "略过了表格上方的 {count} 行，首行为 {text!r}。",
    ),
    "second_header": _Wording(
        "--skip-rows", False, "The column names go on in row {line}.", "列名延续到第 {line} 行。"
    ),
    "units": _Wording(
        "--skip-rows",
        True,
        "Left out row {line}, which continues the header: {text!r}.",
        "第 {line} 行是表头的延续，已略过：{text!r}。",
    ),
    "footer": _Wording(
        "--skip-footer",
        True,
        "Left out {count} row(s) of totals or notes from row {line} on, starting with {text!r}.",
        "略过了从第 {line} 行起的 {count} 行合计或注释，首行为 {text!r}。",
    ),
    "subtotals": _Wording(
        "--skip-footer",
        True,
        "{count} row(s) are subtotals, which join no segment. The first is {text!r} in row {line}.",
        "有 {count} 行是小计，不归入任何群体。第一处是第 {line} 行的 {text!r}。",
    ),
    "repeated_header": _Wording(
        "--skip-rows",
        False,
        "Left out {count} repeat(s) of the header, the first in row {line}.",
        "略过了 {count} 个重复的表头，第一个在第 {line} 行。",
    ),
    "short_rows": _Wording(
        "--no-pad-rows",
        True,
        "{count} row(s) end early, the first on line {line}. Their last cells were read as blank.",
        "有 {count} 行的单元格不足，第一处在第 {line} 行；缺少的末尾单元格按空白处理。",
    ),
    "repeated_name": _Wording(
        "",
        True,
        "The name {name!r} is repeated, so column {position} is called {new!r}.",
        "列名 {name!r} 重复，第 {position} 列改称 {new!r}。",
    ),
    "decimal": _Wording(
        "--decimal",
        False,
        "In {columns}, {text!r} is read as {value}.",
        "在 {columns} 中，{text!r} 读作 {value}。",
    ),
    "assumed_decimal": _Wording(
        "--decimal",
        True,
        "In {columns}, the point in {text!r} is read as decimal. It could also separate thousands.",
        "在 {columns} 中，{text!r} 里的点按小数点读取，但它也可能是千位分隔符。",
    ),
    "date_order": _Wording(
        "--date-order", False, "Dates in {columns} are {order}.", "{columns} 中的日期按{order}读取。"
    ),
    "seconds": _Wording(
        "",
        False,
        "In {column!r}, {text!r} is read as {value} seconds.",
        "在 {column!r} 中，{text!r} 读作 {value} 秒。",
    ),
    "clock": _Wording(
        "",
        False,
        "In {column!r}, {text!r} is read as {value}, in the unit of its last part.",
        "在 {column!r} 中，{text!r} 读作 {value}，单位与冒号后的部分相同。",
    ),
    "mixed_clocks": _Wording(
        "",
        True,
        "Only some times in {column!r} have three parts. {text!r} is read as {value} seconds, not minutes.",
        "{column!r} 中的时间有的分两段，有的分三段。{text!r} 读作 {value} 秒，而不是分钟。",
    ),
    "mixed_units": _Wording(
        "",
        True,
        "{column!r} mixes {text!r} and {other!r}. Their units were not converted.",
        "{column!r} 中混有 {text!r} 和 {other!r}，未作单位换算。",
    ),
    "mixed_percent": _Wording(
        "",
        True,
        "{column!r} mixes percentages and bare numbers. {text!r} is read as {value}.",
        "{column!r} 中混有百分数和普通数字，{text!r} 读作 {value}。",
    ),
}
_WORDS = {
    ",": ("commas", "逗号"),
    ";": ("semicolons", "分号"),
    "\t": ("tabs", "制表符"),
    "|": ("vertical bars", "竖线"),
    " ": ("spaces", "空格"),
    "dmy": ("day/month/year", "日/月/年"),
    "mdy": ("month/day/year", "月/日/年"),
    "ymd": ("year/month/day", "年/月/日"),
}
_NAMES_SHOWN = 4
_QUOTE_LENGTH = 50


@dataclass(frozen=True)
class Fact:
    key: str
    values: dict[str, Any] = field(default_factory=dict)

    @property
    def flag(self) -> str:
        """The flag that overrides the guess, or nothing."""
        return _WORDINGS[self.key].flag

    @property
    def warning(self) -> bool:
        """Whether a careful user would want to check it."""
        return _WORDINGS[self.key].warning

    def say(self, language: str = "en") -> str:
        chinese = language == "zh"
        shown = dict(self.values)
        for name, value in self.values.items():
            if name in ("delimiter", "order"):
                shown[name] = _WORDS.get(value, (repr(value),) * 2)[chinese]
            elif isinstance(value, list):
                shown[name] = listed(value)
        wording = _WORDINGS[self.key]
        return (wording.zh if chinese else wording.en).format(**shown)


def listed(names: list[str], limit: int = _NAMES_SHOWN) -> str:
    return ", ".join([*(repr(shortened(name)) for name in names[:limit]), *["..."] * (len(names) > limit)])


def shortened(text: str) -> str:
    return text if len(text) <= _QUOTE_LENGTH else f"{text[: _QUOTE_LENGTH - 3]}..."
