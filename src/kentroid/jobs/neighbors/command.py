"""`kentroid similar`."""

from pathlib import Path
from typing import Any

import click

from kentroid.cli.estimator_options import POSITIVE
from kentroid.cli.messages import plain_messages
from kentroid.cli.output_options import json_option, out_file_option
from kentroid.cli.resource_options import memory_option
from kentroid.cli.table_options import table_options
from kentroid.jobs.segments.preparation.flags import array_option


@click.command()
@click.argument("model", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--row", required=True, metavar="ID", help="The row's ID or, if DATA has none, its number from 1."
)
@click.option("--id", "id_column", metavar="COLUMN", help="The column of IDs, else found for you.")
@click.option("--by-number", is_flag=True, help="Take --row as a row's number, though DATA has IDs.")
@click.option("--top", type=POSITIVE, default=10, show_default=True, metavar="N", help="How many to list.")
@out_file_option("Write the list as .csv or .xlsx.")
@click.option("--force", is_flag=True, help="Replace FILE.")
@json_option
@table_options
@array_option
@memory_option
def similar(as_json: bool, **request: Any) -> None:
    """List the customers or texts most like one of them.

    MODEL comes from `kentroid fit` or `kentroid text`, and says how the rows of DATA are compared.
    """
    with plain_messages():
        from kentroid.jobs.neighbors.display import show_similar
        from kentroid.jobs.neighbors.similar import SimilarRequest, find_similar

        show_similar(find_similar(SimilarRequest(**request)), request["out"], as_json)
