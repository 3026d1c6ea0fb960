"""Tables and counts on stdout, as several commands print them."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from kentroid.cli.messages import printable
from kentroid.report import formats
from kentroid.support.wording import Wording

MOST_SEGMENTS = 20
LONG_WAIT_BYTES = 200_000_000


def display_wording(lang: str = "en") -> Wording:
    return Wording(lang, Path(__file__).with_suffix(".toml"))


def is_worth_a_bar(data: Path) -> bool:
    """Whether someone is watching, and will have to wait."""
    return sys.stderr.isatty() and (data.is_dir() or data.stat().st_size > LONG_WAIT_BYTES)


def show_sizes(sizes: Sequence[int], names: Sequence[str] | None, t: Wording) -> None:
    total = max(sum(sizes), 1)
    rows = [
        [str(at), f"{size:,}", formats.percent(size / total), names[at] if names else ""]
        for at, size in enumerate(sizes)
    ]
    print_table([t("segment"), t("rows"), t("share"), t("name") if names else ""], rows, MOST_SEGMENTS, t)


def show_counts(anomalies: int, unusable: int, t: Wording) -> None:
    for key, count in (("anomalies", anomalies), ("unusable", unusable)):
        if count:
            click.echo(t(key, count=count))


def print_table(titles: list[str], rows: list[list[str]], most: int, t: Wording) -> None:
    """The first three columns hold figures, which are never cut short."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for at, title in enumerate(titles):
        table.add_column(title, justify="right" if at < 3 else "left", no_wrap=at < 3, overflow="fold")
    for row in rows[:most]:
        # As Text, a name such as "[red]" is not read as markup.
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console().print(table)
    click.echo(t("more", count=len(rows) - most) + "\n" if len(rows) > most else "")
