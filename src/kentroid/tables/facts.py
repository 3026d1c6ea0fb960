"""What was guessed or left out while reading, as sentences in English and Chinese."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kentroid.support.wording import Wording

_CATALOGUE = Path(__file__).with_suffix(".toml")
_FLAGS = {
    "encoding": "--encoding",
    "delimiter": "--delimiter",
    "one_column": "--delimiter",
    "sheet": "--sheet",
    "header": "--no-header",
    "no_header": "--header",
    "title": "--skip-rows",
    "second_header": "--skip-rows",
    "units": "--skip-rows",
    "footer": "--skip-footer",
    "subtotals": "--skip-footer",
    "repeated_header": "--skip-rows",
    "short_rows": "--no-pad-rows",
    "decimal": "--decimal",
    "assumed_decimal": "--decimal",
    "date_order": "--date-order",
}
_WARNINGS = {
    "sheet",
    "no_header",
    "units",
    "footer",
    "subtotals",
    "short_rows",
    "repeated_name",
    "assumed_decimal",
    "mixed_clocks",
    "mixed_units",
    "mixed_percent",
}
#: The delimiters and date orders that the catalogue has words for.
_WORD_KEYS = {
    ",": "commas",
    ";": "semicolons",
    "\t": "tabs",
    "|": "bars",
    " ": "spaces",
    "dmy": "dmy",
    "mdy": "mdy",
    "ymd": "ymd",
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
        return _FLAGS.get(self.key, "")

    @property
    def warning(self) -> bool:
        """Whether a careful user would want to check it."""
        return self.key in _WARNINGS

    def say(self, language: str = "en") -> str:
        words = Wording(language, _CATALOGUE)
        shown = dict(self.values)
        for name, value in self.values.items():
            if name in ("delimiter", "order"):
                shown[name] = words(_WORD_KEYS[value]) if value in _WORD_KEYS else repr(value)
            elif isinstance(value, list):
                shown[name] = listed(value)
        return words(self.key, **shown)


def listed(names: list[str], limit: int = _NAMES_SHOWN) -> str:
    shown = [repr(shortened(name)) for name in names[:limit]]
    if len(names) > limit:
        shown.append("...")
    return ", ".join(shown)


def shortened(text: str) -> str:
    return text if len(text) <= _QUOTE_LENGTH else f"{text[: _QUOTE_LENGTH - 3]}..."
