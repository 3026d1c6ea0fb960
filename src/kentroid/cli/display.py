"""Print results on stdout, for people or as JSON."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from kentroid.cli.messages import printable

if TYPE_CHECKING:
    from kentroid.workflows.demo import WineDemo
    from kentroid.workflows.fit import FitSummary

MAX_CLUSTERS_SHOWN = 20
MAX_NAME_WIDTH = 24
COLUMN_GAP = 3


def show_fit_json(summary: FitSummary) -> None:
    record = {
        "k": len(summary.sizes),
        "rows": sum(summary.sizes),
        "features": summary.centers.shape[1],
        # JSON has no infinity, and the squares of huge values overflow.
        "sse": summary.sse if math.isfinite(summary.sse) else None,
        "sizes": summary.sizes,
        "iterations": summary.iterations,
        "files": [str(path) for path in summary.files],
    }
    click.echo(json.dumps(record))


def show_fit(summary: FitSummary) -> None:
    k, width = summary.centers.shape
    click.echo(
        f"{_count(sum(summary.sizes), 'row')} of {_count(width, 'column')} in {_count(k, 'cluster')}; "
        f"SSE {summary.sse:.6g} after {_count(summary.iterations, 'step')}.\n"
    )
    columns = _size_columns(summary.sizes)
    for index, name in enumerate(summary.names or []):
        columns.append((name, [f"{value:.5g}" for value in summary.centers[:MAX_CLUSTERS_SHOWN, index]]))
    hidden_columns = _print_table(columns)
    hidden = {"cluster": k - MAX_CLUSTERS_SHOWN, "column": hidden_columns}
    if more := [_count(number, f"more {noun}") for noun, number in hidden.items() if number > 0]:
        click.echo(f"Not shown: {' and '.join(more)}.")
    click.echo(f"\nWrote {' and '.join(printable(str(path)) for path in summary.files)}.")


def show_demo(demo: WineDemo) -> None:
    counts = demo.cultivar_counts
    click.echo(
        f"{counts.sum()} Italian wines (the UCI Wine data), each with {demo.n_measurements} chemical "
        f"measurements,\nstandardised and put in {len(counts)} clusters. Some of each cluster's means:\n"
    )
    means = [(name, [f"{value:.2f}" for value in demo.means[:, i]]) for i, name in enumerate(demo.names)]
    sizes = _size_columns(counts.sum(axis=1).tolist())
    _print_table(sizes + means)
    click.echo("\nThe fit was not told which cultivar each wine is made from:\n")
    _print_table(sizes[:1] + [(f"cultivar {i + 1}", list(map(str, c))) for i, c in enumerate(counts.T)])
    click.echo(f"\n{counts.max(axis=1).sum()} of {counts.sum()} wines are of their cluster's main cultivar.")
    click.echo("On your own numbers: kentroid fit data.csv -k 3 --out results")


def _size_columns(sizes: Sequence[int]) -> list[tuple[str, list[str]]]:
    shown, total = sizes[:MAX_CLUSTERS_SHOWN], sum(sizes)
    return [
        ("cluster", [str(cluster) for cluster in range(len(shown))]),
        ("size", [f"{size:,}" for size in shown]),
        ("share", [f"{size / total:.1%}" for size in shown]),
    ]


def _print_table(columns: Sequence[tuple[str, list[str]]]) -> int:
    """Print the columns that fit without cutting a number short, and return how many did not."""
    console = Console()
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    room = console.width + COLUMN_GAP
    for name, cells in columns:
        # As Text, a name such as "[red]" is not read as markup.
        title = Text(printable(name))
        title.truncate(MAX_NAME_WIDTH, overflow="ellipsis")
        room -= max(title.cell_len, *map(cell_len, cells)) + COLUMN_GAP
        if room < 0:
            break
        table.add_column(title, justify="right", no_wrap=True)
    shown = len(table.columns)
    for row in zip(*(cells for _, cells in columns[:shown]), strict=True):
        table.add_row(*row)
    console.print(table)
    return len(columns) - shown


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
