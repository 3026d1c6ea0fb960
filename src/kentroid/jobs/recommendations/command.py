"""`kentroid recommend`."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kentroid.cli.estimator_options import POSITIVE
from kentroid.cli.messages import plain_messages, printable
from kentroid.cli.output_options import json_option, out_file_option
from kentroid.cli.resource_options import threads_option
from kentroid.cli.table_options import show_facts, table_options

if TYPE_CHECKING:
    from kentroid.jobs.recommendations.recommend_file import RecommendSummary


@click.command()
@click.argument("events", type=click.Path(exists=True, path_type=Path))
@click.option("--user", required=True, metavar="COLUMN", help="The column of users.")
@click.option("--item", required=True, metavar="COLUMN", help="The column of items.")
@click.option("--rating", metavar="COLUMN", help="A column of stars, plays or amounts; more is better.")
@click.option(
    "--top", type=POSITIVE, default=10, show_default=True, metavar="N", help="Suggestions per user."
)
@out_file_option("The .csv or .xlsx file to write.", required=True)
@click.option("-k", type=POSITIVE, metavar="K", help="Clusters of users; by default it follows their number.")
@click.option(
    "--seed", type=click.IntRange(min=0), default=0, metavar="N", help="Seed for the random choices."
)
@threads_option
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@json_option
@table_options
def recommend(as_json: bool, **options: Any) -> None:
    """Suggest to each user the unseen items that similar users like.

    EVENTS is a table with a row for each purchase, play, view or rating. FILE gets the user and item columns,
    a rank and a score, with each user's best item first.
    """
    with plain_messages():
        from kentroid.jobs.recommendations.recommend_file import RecommendRequest, recommend_file

        request = RecommendRequest(**options)
        summary = recommend_file(request)
        show_facts(summary.facts)
        if as_json:
            record = asdict(replace(summary, facts=[]))
            del record["facts"]
            click.echo(json.dumps(record | {"top": request.top, "file": str(request.out)}))
        else:
            _show(summary, request.top)
            click.echo(f"Wrote {summary.suggestions:,} suggestions to {printable(str(request.out))}")


def _show(summary: "RecommendSummary", top: int) -> None:
    click.echo(
        f"{summary.events:,} events, {summary.items:,} items, "
        f"{summary.users:,} users in {summary.k:,} clusters."
    )
    if summary.unplaced:
        click.echo(f"{summary.unplaced:,} user(s) share no item with another, and get the most popular ones.")
    if (recall := summary.recall) is None:
        click.echo("There are too few events to hold some back and measure the recall.")
        return
    click.echo(f"Recall@{top} on {recall.events:,} held-back events:")
    click.echo(f"  these suggestions       {recall.clusters:.3f}")
    click.echo(f"  the most popular items  {recall.popular:.3f}")
    if recall.clusters <= recall.popular:
        click.echo("On these events, the clusters do no better than popularity.")
