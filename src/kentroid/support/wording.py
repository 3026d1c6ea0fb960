"""Messages in English and Chinese, kept side by side in TOML files.

[rows]
en = "{count:,} rows"
en_one = "1 row"  # Optional: used when `count` is 1.
zh = "{count:,} 行"
"""

import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from kentroid.support.errors import InputError

#: Each language's tag in HTML.
LANGUAGES = {"en": "en", "zh": "zh-Hans"}
_SEPARATORS = Path(__file__).with_suffix(".toml")


@cache
def _read(path: Path) -> dict[str, dict[str, str]]:
    return tomllib.loads(path.read_text("utf-8"))


class Wording:
    """The messages of some files in one language. Values are put in as they are, never as formats."""

    def __init__(self, lang: str, *files: Path) -> None:
        if lang not in LANGUAGES:
            raise InputError(f"The language must be one of {', '.join(LANGUAGES)}, not {lang!r}.")
        self.lang = lang
        self._messages = {key: forms for file in files for key, forms in _read(file).items()}

    def __call__(self, key: str, /, **values: object) -> str:
        forms = self._messages[key]
        singular = forms.get(f"{self.lang}_one") if values.get("count") == 1 else None
        return (singular or forms[self.lang]).format(**values)

    def listed(self, items: Iterable[object]) -> str:
        return self._separator("items").join(map(str, items))

    def clauses(self, parts: Iterable[str]) -> str:
        return self._separator("clauses").join(parts)

    def sentences(self, parts: Iterable[str]) -> str:
        return self._separator("sentences").join(parts)

    def _separator(self, key: str) -> str:
        return _read(_SEPARATORS)[key][self.lang]
