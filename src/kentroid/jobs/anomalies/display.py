"""Print the result of `kentroid anomalies`, for people or as JSON."""

import json
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kentroid.cli.display import display_wording, print_table
from kentroid.cli.messages import printable
from kentroid.cli.table_options import show_facts

if TYPE_CHECKING:
    from kentroid.jobs.anomalies.listing import Anomalies

MOST_ANOMALIES = 20


def show_anomalies(found: "Anomalies", out: Path | None, top: int | None, lang: str, as_json: bool) -> None:
    t, cause = display_wording(lang), found.cause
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
        print_table(titles, rows, len(rows), t)
    if more := (len(found.listed["row"]) if top else found.count) - len(listed):
        click.echo(t("more_in_file" if out else "more_anomalies", count=more))
    if cause:
        click.echo(printable(t("cause", **vars(cause))))
    if out:
        click.echo(t("wrote", files=printable(str(out))))
