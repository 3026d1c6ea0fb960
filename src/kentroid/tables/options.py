"""What a user may say about a table, in place of a guess."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

from kentroid.support.errors import InputError

DATE_ORDERS = ("dmy", "mdy", "ymd")
DELIMITER_NAMES = {"tab": "\t", "space": " ", "none": ""}

Hints = Mapping[str, Mapping[str, str]]
"""For each column's name, the "decimal" and "date_order" that an earlier file used."""


@dataclass(frozen=True)
class ReadOptions:
    """None is left to be guessed. Each field has a flag of the same name."""

    sheet: str | None = None
    delimiter: str | None = None
    """Empty if each line is one cell."""
    encoding: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    skip_footer: int | None = None
    decimal: str | None = None
    date_order: str | None = None
    missing: tuple[str, ...] = ()
    pad_rows: bool | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark must be '.' or ',', not {self.decimal!r}.")
        if self.date_order not in (None, *DATE_ORDERS):
            raise InputError(f"The date order must be dmy, mdy or ymd, not {self.date_order!r}.")
        delimiter = self.delimiter
        if delimiter and (len(delimiter) > 1 or not delimiter.isascii() or delimiter in '"\r\n'):
            raise InputError(
                f"{delimiter!r} cannot separate cells. Give one ASCII character, or tab, space or none."
            )

    def flags(self) -> list[str]:
        """The command-line arguments that give these options."""
        names = {character: name for name, character in DELIMITER_NAMES.items()}
        flags = []
        for field in fields(self):
            flag, value = field.name.replace("_", "-"), getattr(self, field.name)
            if isinstance(value, bool):
                flags.append(f"--{flag}" if value else f"--no-{flag}")
            elif isinstance(value, tuple):
                flags += [f"--{flag}={item}" for item in value]
            elif value is not None:
                flags += [f"--{flag}", names.get(value, value) if flag == "delimiter" else str(value)]
        return flags
