"""Print the results of fit, predict and anomalies on stdout, for people or as JSON."""

import json
import sys
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import click
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from kentroid.cli.messages import printable
from kentroid.cli.table_options import show_facts
from kentroid.report import formats, verdict
from kentroid.report.facts import Column
from kentroid.report.page import wording_of
from kentroid.support.wording import Wording

if TYPE_CHECKING:
    from kentroid.workflows.anomalies import Anomalies
    from kentroid.workflows.fit import FitSummary
    from kentroid.workflows.predict import PredictSummary

MOST_SEGMENTS, MOST_COLUMNS, MOST_ANOMALIES = 20, 20, 20
LONG_WAIT_BYTES = 200_000_000
KINDS = ("ignored", "number", "date", "category")


def _words(lang: str = "en") -> Wording:
    return Wording(lang, Path(__file__).with_suffix(".toml"))


def is_worth_a_bar(data: Path) -> bool:
    """Whether someone is watching, and will have to wait."""
    return sys.stderr.isatty() and (data.is_dir() or data.stat().st_size > LONG_WAIT_BYTES)


def show_fit_json(summary: "FitSummary") -> None:
    facts = summary.facts
    show_facts(summary.reading, summary.lang)
    record: dict[str, object] = {
        "k": len(facts.segments),
        "rows": facts.rows,
        "features": summary.features,
        "sse": summary.sse,
        "sizes": [segment.size for segment in facts.segments],
        "names": summary.names,
        "unusable": facts.unusable,
        "anomalies": facts.anomalies,
        "structure": verdict.strength(facts),
        "silhouette": facts.silhouette,
        "iterations": summary.iterations,
        "files": [str(path) for path in summary.files],
    }
    if summary.is_table:
        record["columns"] = {column.name: column.kind for column in facts.columns}
        record["reasons"] = {
            column.name: _words(summary.lang).sentences(column.notes) for column in facts.columns
        }
    click.echo(json.dumps(record))


def show_fit(summary: "FitSummary") -> None:
    facts, t, page = summary.facts, _words(summary.lang), wording_of("table", summary.lang)
    show_facts(summary.reading, summary.lang)
    if summary.is_table:
        show_columns(facts.columns, summary.lang)
    k, strength = len(facts.segments), verdict.strength(facts)
    click.echo(page(f"verdict_{strength}", k=k, rows=facts.rows) + t("stop"))
    if not facts.k_given:
        click.echo(verdict.why(facts, page))
        if k == 1 and facts.choice.runners_up:
            click.echo(t("cut_anyway", k=facts.choice.runners_up[0]))
    click.echo()
    _show_sizes([segment.size for segment in facts.segments], summary.names, t)
    _show_counts(facts.anomalies, facts.unusable, t)
    click.echo(t("wrote", files=t.listed(printable(str(path)) for path in summary.files)))


def show_columns(columns: Sequence[Column], lang: str = "en") -> None:
    """What was done to each column. Columns that were treated alike share a line."""
    t, alike = _words(lang), dict[tuple[str, str], list[str]]()
    for column in columns:
        alike.setdefault((column.kind, t.sentences(column.notes)), []).append(column.name)
    ordered = sorted(alike.items(), key=lambda item: KINDS.index(item[0][0]))
    for (kind, why), names in ordered[:MOST_COLUMNS]:
        listed = t.listed(
            names[:MOST_COLUMNS] + [t("more", count=len(names) - MOST_COLUMNS)] * (len(names) > MOST_COLUMNS)
        )
        click.echo(printable(t("decision", kind=t(kind), names=listed, why=why)))
    click.echo(t("more", count=len(ordered) - MOST_COLUMNS) + "\n" if len(ordered) > MOST_COLUMNS else "")


def show_prediction(summary: "PredictSummary", lang: str, as_json: bool) -> None:
    sizes, t = summary.sizes.tolist(), _words(lang)
    unusable = summary.rows - sum(sizes)
    show_facts(summary.facts, lang)
    if as_json:
        counts = {"k": len(sizes), "rows": summary.rows, "sizes": sizes, "unusable": unusable}
        click.echo(json.dumps(counts | {"anomalies": summary.anomalies, "files": [str(summary.out)]}))
        return
    _show_sizes(sizes, None, t)
    _show_counts(summary.anomalies, unusable, t)
    click.echo(t("wrote", files=printable(str(summary.out))))


def show_anomalies(found: "Anomalies", out: Path | None, top: int | None, lang: str, as_json: bool) -> None:
    t, cause = _words(lang), found.cause
    most = None if as_json or (top and not out) else MOST_ANOMALIES
    lines = islice(zip(*found.listed.values(), strict=True), most)
    listed = [dict(zip(found.listed, cells, strict=True)) for cells in lines]
    show_facts(found.facts, lang)
    if as_json:
        counts: dict[str, object] = {
            "k": found.k,
            "rows": found.rows,
            "threshold": found.threshold,
            "anomalies": found.count,
        }
        counts |= {"cause": cause and cause.column}
        click.echo(json.dumps(counts | {"listed": listed, "files": [str(out)] if out else []}))
        return
    click.echo(t("found", count=found.count, rows=found.rows, threshold=found.threshold) + "\n")
    if listed:
        rows = [
            [str(row["row"]), str(row["cluster"]), f"{row['anomaly_score']:.1f}", row.get("reason", "")]
            for row in listed
        ]
        titles = [t("row"), t("segment"), t("score"), t("why") if "reason" in found.listed else ""]
        _print_table(titles, rows, len(rows), t)
    if more := (len(found.listed["row"]) if top else found.count) - len(listed):
        click.echo(t("more_in_file" if out else "more_anomalies", count=more))
    if cause:
        click.echo(printable(t("cause", **vars(cause))))
    if out:
        click.echo(t("wrote", files=printable(str(out))))


def _show_sizes(sizes: Sequence[int], names: Sequence[str] | None, t: Wording) -> None:
    total = max(sum(sizes), 1)
    rows = [
        [str(at), f"{size:,}", formats.percent(size / total), names[at] if names else ""]
        for at, size in enumerate(sizes)
    ]
    _print_table([t("segment"), t("rows"), t("share"), t("name") if names else ""], rows, MOST_SEGMENTS, t)


def _show_counts(anomalies: int, unusable: int, t: Wording) -> None:
    for key, count in (("anomalies", anomalies), ("unusable", unusable)):
        if count:
            click.echo(t(key, count=count))


def _print_table(titles: list[str], rows: list[list[str]], most: int, t: Wording) -> None:
    """The first three columns hold figures, which are never cut short."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for at, title in enumerate(titles):
        table.add_column(title, justify="right" if at < 3 else "left", no_wrap=at < 3, overflow="fold")
    for row in rows[:most]:
        # As Text, a name such as "[red]" is not read as markup.
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console().print(table)
    click.echo(t("more", count=len(rows) - most) + "\n" if len(rows) > most else "")
