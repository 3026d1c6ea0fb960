"""Print the result of `kentroid fit`, for people or as JSON."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from kentroid.cli.display import display_wording, show_counts, show_sizes
from kentroid.cli.messages import printable
from kentroid.cli.table_options import show_facts
from kentroid.jobs.segments.report import PAGE, verdict
from kentroid.jobs.segments.report.facts import ColumnFacts

if TYPE_CHECKING:
    from kentroid.jobs.fit.fit_file import FitSummary

KINDS = ("ignored", "number", "date", "category")

MOST_COLUMNS = 20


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
            column.name: display_wording(summary.lang).sentences(column.notes) for column in facts.columns
        }
    click.echo(json.dumps(record))


def show_fit(summary: "FitSummary") -> None:
    facts, t, page = summary.facts, display_wording(summary.lang), PAGE.wording(summary.lang)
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
    show_sizes([segment.size for segment in facts.segments], summary.names, t)
    show_counts(facts.anomalies, facts.unusable, t)
    click.echo(t("wrote", files=t.listed(printable(str(path)) for path in summary.files)))


def show_columns(columns: Sequence[ColumnFacts], lang: str = "en") -> None:
    """What was done to each column. Columns that were treated alike share a line."""
    t, alike = display_wording(lang), dict[tuple[str, str], list[str]]()
    for column in columns:
        alike.setdefault((column.kind, t.sentences(column.notes)), []).append(column.name)
    ordered = sorted(alike.items(), key=lambda item: KINDS.index(item[0][0]))
    for (kind, why), names in ordered[:MOST_COLUMNS]:
        shown = names[:MOST_COLUMNS]
        if len(names) > MOST_COLUMNS:
            shown.append(t("more", count=len(names) - MOST_COLUMNS))
        click.echo(printable(t("decision", kind=t(kind), names=t.listed(shown), why=why)))
    click.echo(t("more", count=len(ordered) - MOST_COLUMNS) + "\n" if len(ordered) > MOST_COLUMNS else "")
