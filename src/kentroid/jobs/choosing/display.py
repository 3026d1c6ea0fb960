"""Print the results of choose-k and compare on stdout, for people or as JSON."""

import json
import math
from pathlib import Path
from typing import Any

import click

from kentroid.cli.messages import printable
from kentroid.cli.table_options import show_facts
from kentroid.jobs.choosing.choose_file import ChoosingRequest
from kentroid.jobs.choosing.features import Features
from kentroid.jobs.fit.display import show_columns
from kentroid.jobs.segments.report.facts import ColumnFacts
from kentroid.selection.choice import KChoice
from kentroid.selection.compare import InitComparison
from kentroid.support.wording import Wording

#: Each score's heading and format.
SCORES = {
    "sse": ("SSE", ".5g"),
    "elbow": ("elbow", ".3f"),
    "seeding": ("seeding", ".2f"),
    "silhouette": ("silhouette", ".3f"),
    "calinski_harabasz": ("CH", ".5g"),
    "davies_bouldin": ("DB", ".3f"),
    "bic": ("BIC", ".6g"),
    "gap": ("gap", ".3f"),
}
CHOICE_FIELDS = (
    "k",
    "reason",
    "evidence",
    "basis",
    "at_edge",
    "k_below",
    "runners_up",
    "method",
    "picks",
    "rows_used",
)


def _words(lang: str) -> Wording:
    return Wording(lang, Path(__file__).with_suffix(".toml"))


def _show_json(
    record: dict[str, Any], table: list[dict[str, Any]], features: Features, plot: Path | None
) -> None:
    # JSON has neither NaN nor infinity.
    table = [
        {name: None if isinstance(v, float) and not math.isfinite(v) else v for name, v in row.items()}
        for row in table
    ]
    columns = {name: decision.role for name, decision in features.decisions.items()}
    files = [str(plot)] if plot else []
    click.echo(
        json.dumps(record | {"rows": features.rows, "table": table, "columns": columns, "files": files})
    )


def _show_decisions(features: Features, lang: str) -> None:
    if decisions := features.decisions.items():
        show_columns(
            [
                ColumnFacts(name, each.role, [note.say(lang) for note in each.notes])
                for name, each in decisions
            ],
            lang,
        )


def _score_lines(choice: KChoice) -> list[str]:
    cells = [["k", *(f"{heading} " for heading, _ in SCORES.values())]]
    for row in choice.table:
        k = int(row["k"])
        figures = (
            "-" if math.isnan(row[name]) else format(row[name], form) for name, (_, form) in SCORES.items()
        )
        marks = ("*" if choice.picks.get(name) == k else " " for name in SCORES)
        cells.append([f"{'> ' * (k == choice.k)}{k}", *map(str.__add__, figures, marks)])
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [" ".join(map(str.rjust, line, widths)).rstrip() for line in cells]


def show_choice(choice: KChoice, features: Features, request: ChoosingRequest, as_json: bool) -> None:
    lang, plot = request.lang, request.plot
    show_facts(features.facts, lang)
    if as_json:
        record = {name: getattr(choice, name) for name in CHOICE_FIELDS} | {"reason": choice.explain(lang)}
        _show_json(record, choice.table, features, plot)
        return
    t = _words(lang)
    _show_decisions(features, lang)
    click.echo("\n".join([*_score_lines(choice), "", t("legend")]))
    if choice.rows_used < features.rows:
        click.echo(t("sampled", used=choice.rows_used, rows=features.rows))
    click.echo("\n" + choice.explain(lang))
    if choice.runners_up:
        click.echo(t("cuts" if choice.k == 1 else "runners_up", ks=t.listed(choice.runners_up)))
    if plot:
        click.echo(t("wrote", file=printable(str(plot))))


def show_comparison(
    comparison: InitComparison, features: Features, request: ChoosingRequest, as_json: bool
) -> None:
    lang, plot = request.lang, request.plot
    show_facts(features.facts, lang)
    runs = len(next(iter(comparison.runs.values()))["sse"])
    if as_json:
        record = {"k": comparison.k, "runs": runs, "rows_used": comparison.rows}
        _show_json(record | {"silhouette_rows": comparison.silhouette_rows}, comparison.table, features, plot)
        return
    t = _words(lang)
    _show_decisions(features, lang)
    click.echo(comparison.describe(lang))
    if comparison.rows < features.rows:
        click.echo(t("sampled", used=comparison.rows, rows=features.rows))
    if plot:
        click.echo(t("wrote", file=printable(str(plot))))
