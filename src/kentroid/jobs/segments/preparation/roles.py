"""Decide whether a column is a number, a date or a category, or has no place in a clustering."""

import re
from typing import Literal

import numpy as np

from kentroid.jobs.segments.preparation.categories import MOST_LEVELS, count_levels
from kentroid.jobs.segments.preparation.notes import Note, note
from kentroid.jobs.segments.preparation.prototypes import subsample
from kentroid.tables import Column

Role = Literal["number", "date", "category", "ignored"]
RoleAndReason = tuple[Role, Note | None]

#: With fewer of its cells filled, a column would be more guess than data.
LEAST_FILLED = 0.15
#: The commonest categories must cover this share of the rows.
LEAST_COVERED = 0.3
MOST_WORDS = 3
#: Enough to tell prose from names.
ROWS_READ = 1000
THINGS = (
    "customer|cust|client|user|account|acct|member|order|invoice|product|item|store|shop|employee|emp|patient"
)
THINGS += "|student|person|row|record|case|session|transaction|device|card|ticket|policy|respondent|subject"
#: Names of columns whose numbers are labels, as lower-case words.
CODE_NAME = re.compile(
    rf"^id\b|\b(({THINGS})?id|u+id|guid|zip|zipcode|postcode|(?<!of )code|plz|sku|ssn|isbn|ean|imei|fips)"
    r"( \d)?$|(编号|编码|代码|代号|序号|邮编|身份证|[学工卡账帐单证货票]号)$"
)
PHONE_NAME = re.compile(r"\b(phone|telephone|tel|mobile|fax)( no| number)?$|电话$|手机号?码?$")
#: Names that mean an identifier only if the values do not repeat: "order number", but not "visit number".
SERIAL_NAME = re.compile(
    rf"^({THINGS}|index|idx|unnamed 0)$|(^|\b|{THINGS})(no|nr|num|number|key|serial)$|#$|号$"
)
MEASURE_NAME = re.compile(r"rank|排名|名次|time|date|epoch|\b(ts|at)$|时间|日期")


def kind_of(column: Column, rows: np.ndarray) -> str:
    """Like `column.kind`, but a few words such as "never" do not make numbers or dates text."""
    kind, read = max(("number", column.n_numbers), ("date", column.n_dates), key=lambda pair: pair[1])
    if column.kind != "text" or read < LEAST_FILLED * column.n_rows:
        return column.kind
    indices, labels = column.categories(rows)
    if len(labels) <= MOST_LEVELS:
        return "text"
    values = column.numbers(rows) if kind == "number" else column.dates(rows)
    return kind if len(np.unique(indices[np.isnan(values) & (indices >= 0)])) <= MOST_WORDS else "text"


def role_of_numbers(
    column: Column, kind: str, rows: np.ndarray, known: np.ndarray, asked: bool
) -> RoleAndReason:
    """`known` are the sample's values without blanks and codes. A column that was `asked` for is kept."""
    distinct, counts = np.unique(known, return_counts=True)
    if not asked and len(distinct) and distinct[0] >= 2**53 and column.distinct(rows) > len(distinct):
        return role_of_text(column, rows, asked)  # Only labels have more digits than a float can tell apart.
    if len(distinct) < 2:
        return "ignored", note("constant" if len(distinct) else "empty")
    if not asked and len(known) < LEAST_FILLED * len(rows):
        return "ignored", note("mostly_missing", share=1 - len(known) / len(rows))
    if kind == "date":
        return "date", None
    if distinct.tolist() in ([0, 1], [1, 2], [-1, 1]):
        return "category", note("flag")
    if (distinct % 1).any() or column.unit:
        return "number", None
    name = _words(column.name)
    is_phone_number = PHONE_NAME.search(name) and np.median(known) >= 1e6
    if column.zero_padded or CODE_NAME.search(name) or is_phone_number:
        if len(distinct) > max(2, len(known) / 2):
            return ("number", None) if asked else ("ignored", note("identifier"))
        role, reason = role_of_text(column, rows, asked)
        return role, note("coded", count=len(distinct)) if role == "category" else reason
    if not asked and not MEASURE_NAME.search(name) and _is_serial(column, name, known, distinct, counts):
        return "ignored", note("serial")
    return "number", None


def role_of_text(column: Column, rows: np.ndarray, asked: bool) -> RoleAndReason:
    labels = column.categories(subsample(rows, ROWS_READ))[1]
    wordy = len(labels) > MOST_LEVELS and np.mean([_length(label) for label in labels]) > 40
    filled = len(rows) * (1 - column.n_missing / column.n_rows)
    distinct = len(labels) if len(rows) <= ROWS_READ else column.distinct(rows)
    if not asked and len(labels) > 1 and (wordy or distinct > max(2, filled / 2)):
        is_prose = wordy or np.mean([len(label.split()) for label in labels]) > 4
        return "ignored", note("free_text" if is_prose else "identifier")
    counts = [count for _, count in count_levels(column, rows, [])]
    filled = sum(counts)
    if len(counts) < 2:
        return "ignored", note("constant" if counts else "empty")
    if not asked and filled < LEAST_FILLED * len(rows):
        return "ignored", note("mostly_missing", share=1 - filled / len(rows))
    if not asked and sum(counts[:MOST_LEVELS]) < LEAST_COVERED * filled:
        return "ignored", note("many_levels", count=len(counts))
    return "category", note("category", count=len(counts))


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[^\x00-\x7f])(?=[A-Za-z])", " ", name)
    words = " ".join(re.findall(r"[^\W_]+", spaced.lower()))
    return f"{words} #".strip() if name.endswith("#") and not CODE_NAME.search(words) else words


def _length(label: str) -> int:
    """A Chinese character says about as much as three letters, and takes three bytes."""
    return len(label.encode(errors="replace"))


def _is_serial(
    column: Column, name: str, known: np.ndarray, distinct: np.ndarray, counts: np.ndarray
) -> bool:
    """Whether whole numbers name the rows instead of measuring them."""
    if len(distinct) < 0.9 * len(known) or distinct[0] < 0:
        return False
    counts_rows = known[0] <= 1 and (np.diff(known) == 1).all()
    if SERIAL_NAME.search(name) or (counts_rows and len(known) >= (8 if column.named else 3)):
        return True
    if len(known) >= 20 and distinct[0] >= 1e9 and len(f"{distinct[0]:.0f}") == len(f"{distinct[-1]:.0f}"):
        return not (distinct % 100 == 0).all()  # long, of one length, and not rounded as amounts are
    # Measurements this close together would repeat by chance, as birthdays do. Serial numbers never do.
    stretches = np.array_split(np.sort(known), min(8, max(1, len(known) // 16)))
    expected = sum(len(part) * (len(part) - 1) / 2 / (part[-1] - part[0] + 1) for part in stretches)
    repeats = (counts * (counts - 1) / 2).sum()
    return bool(repeats <= 0.15 * (expected - 8))
