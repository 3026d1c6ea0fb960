"""Print the result of `kentroid similar`."""

import json
import shutil
from pathlib import Path

import click
from rich.cells import cell_len, set_cell_size

from kentroid.cli.messages import printable
from kentroid.cli.table_options import show_facts
from kentroid.jobs.neighbors.similar import SimilarRows

GAP = "  "
#: Wider columns are cut to this, as far as the others need the room.
LONG = 32


def show_similar(found: SimilarRows, out: Path | None, as_json: bool) -> None:
    show_facts(found.facts)
    if as_json:
        query, *others = (
            {"row": row, "distance": found.distances[at], "cluster": found.clusters[at]}
            | {"cells": {name: cells[at] for name, cells in found.cells.items()}}
            for at, row in enumerate(found.rows)
        )
        click.echo(json.dumps({"query": query, "similar": others, "files": [str(out)] if out else []}))
        return
    figures = {
        "row": [str(row) for row in found.rows],
        "distance": ["(asked)", *(f"{distance:.3g}" for distance in found.distances[1:])],
        "cluster": [str(cluster) for cluster in found.clusters],
    }
    columns = [
        [cell.rjust(_width([name, *cells])) for cell in (name, *cells)] for name, cells in figures.items()
    ]
    room = shutil.get_terminal_size((120, 0)).columns - sum(len(column[0] + GAP) for column in columns)
    shown = _fitted(found, room)
    for line in zip(*columns, *shown, strict=True):
        click.echo(GAP.join(line).rstrip())
    if hidden := len(found.cells) - len(shown):
        click.echo(f"\n{hidden:,} more column(s) do not fit. --out and --json give all.")
    if out:
        click.echo(f"\nWrote {printable(str(out))}.")


def _width(cells: list[str]) -> int:
    return max(map(cell_len, cells))


def _fitted(found: SimilarRows, room: int) -> list[list[str]]:
    """As many of the file's columns as there is room for, padded: IDs, then long texts, then the others."""
    texts = {
        name: [printable(" ".join(c.split())) for c in (name, *cells)] for name, cells in found.cells.items()
    }
    widths: dict[str, int] = {}
    for name in sorted(texts, key=lambda name: (name not in found.ids, _width(texts[name][1:]) <= LONG)):
        width = min(_width(texts[name]), LONG)
        if widths and width > room:
            break
        widths[name], room = width, room - width - len(GAP)
    for name in sorted(widths, key=lambda name: _width(texts[name])):
        extra = max(0, min(_width(texts[name]) - widths[name], room + len(GAP)))
        widths[name], room = widths[name] + extra, room - extra
    return [[_cut(cell, width) for cell in texts[name]] for name, width in widths.items()]


def _cut(cell: str, width: int) -> str:
    return set_cell_size(cell, width) if cell_len(cell) <= width else set_cell_size(cell, width - 1) + "…"
