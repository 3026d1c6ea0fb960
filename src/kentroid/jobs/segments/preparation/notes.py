"""Decisions and findings as data, which can be said in any of the report's languages."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kentroid.support.wording import Wording

CATALOGUE = Path(__file__).with_name("notes.toml")


@dataclass(frozen=True)
class Note:
    key: str
    #: Numbers, text, or lists of text.
    values: dict[str, Any] = field(default_factory=dict)

    def say(self, lang: str = "en") -> str:
        words = Wording(lang, CATALOGUE)
        values = {name: words.listed(v) if isinstance(v, list) else v for name, v in self.values.items()}
        return words(self.key, **values)


def note(key: str, /, **values: Any) -> Note:
    return Note(key, values)
