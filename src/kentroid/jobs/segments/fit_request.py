"""What `kentroid fit` is asked, and what it answers."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kentroid.backends.blocks.resources import Resources
from kentroid.jobs.segments.preparation.options import PrepareOptions
from kentroid.jobs.segments.report.facts import TableFacts
from kentroid.tables import Fact, ReadOptions


@dataclass(frozen=True)
class FitRequest:
    data: Path
    out: Path
    #: None to have it chosen.
    k: int | None = None
    #: Keyword arguments of `KMeans`, except that `init` may be the path of a file of centres.
    options: Mapping[str, Any] = field(default_factory=lambda: {"random_state": 0})
    #: The flags that gave those options.
    option_flags: Sequence[str] = ()
    reading: ReadOptions = ReadOptions()
    preparing: PrepareOptions = field(default_factory=PrepareOptions)
    array_name: str | None = None
    #: A model whose clusters keep their numbers.
    earlier: Path | None = None
    resources: Resources = field(default_factory=Resources)
    lang: str = "en"
    xlsx: bool = False
    plot: Path | None = None
    force: bool = False

    @property
    def start(self) -> Path | None:
        """The file of centres to start from."""
        init = self.options.get("init")
        return init if isinstance(init, Path) else None

    @property
    def inputs(self) -> list[Path]:
        return [path for path in (self.data, self.start, self.earlier) if path]

    @property
    def command(self) -> str:
        """One that gives the same results."""
        lang = None if self.lang == "en" else self.lang
        valued = {
            "-k": self.k,
            "--from": self.earlier,
            "--array": self.array_name,
            "--lang": lang,
            "--out": self.out,
        }
        flags = [*self.reading.flags(), *self.preparing.flags(), *self.option_flags]
        if self.xlsx:
            flags.append("--xlsx")
        flags += [str(word) for pair in valued.items() if pair[1] is not None for word in pair]
        return " ".join(map(_quoted, ["kentroid", "fit", str(self.data), *flags]))


@dataclass(frozen=True)
class FitSummary:
    facts: TableFacts
    lang: str
    #: Of the segments.
    names: list[str]
    features: int
    sse: float | None
    iterations: int
    #: How a table was read.
    reading: Sequence[Fact]
    files: list[Path]
    is_table: bool


def _quoted(word: str) -> str:
    # shlex would also quote every Chinese name, which the Windows prompt does not understand.
    return word if word and all(c.isalnum() or c in "_@%+=:,./-" for c in word) else shlex.quote(word)
