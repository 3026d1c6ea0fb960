"""Print the result of `kentroid predict`, for people or as JSON."""

import json
from typing import TYPE_CHECKING

import click

from kentroid.cli.display import display_wording, show_counts, show_sizes
from kentroid.cli.messages import printable
from kentroid.cli.table_options import show_facts

if TYPE_CHECKING:
    from kentroid.jobs.predict.predict_file import PredictSummary


def show_prediction(summary: "PredictSummary", lang: str, as_json: bool) -> None:
    sizes, t = summary.sizes.tolist(), display_wording(lang)
    unusable = summary.rows - sum(sizes)
    show_facts(summary.facts, lang)
    if as_json:
        counts = {"k": len(sizes), "rows": summary.rows, "sizes": sizes, "unusable": unusable}
        click.echo(json.dumps(counts | {"anomalies": summary.anomalies, "files": [str(summary.out)]}))
        return
    show_sizes(sizes, None, t)
    show_counts(summary.anomalies, unusable, t)
    click.echo(t("wrote", files=printable(str(summary.out))))
