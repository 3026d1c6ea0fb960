"""`kentroid anomalies`."""

from pathlib import Path
from typing import Any

import click

from kentroid.cli.estimator_options import POSITIVE, tolerance
from kentroid.cli.messages import plain_messages
from kentroid.cli.output_options import json_option, lang_option, out_file_option
from kentroid.cli.resource_options import memory_option, threads_option
from kentroid.cli.table_options import table_options
from kentroid.jobs.segments.preparation.flags import feature_options


@click.command()
@click.argument(
    "paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path), metavar="[MODEL] DATA"
)
@click.option(
    "-k", type=POSITIVE, metavar="K", help="Without a model: the number of segments, else chosen for you."
)
@click.option("--top", type=POSITIVE, metavar="N", help="List the N most unusual rows, anomalies or not.")
@click.option(
    "--threshold", type=tolerance, metavar="SCORE", help="The score above which a row is an anomaly."
)
@out_file_option("Write the whole list as .csv or .xlsx.")
@lang_option
@click.option("--force", is_flag=True, help="Replace FILE.")
@json_option
@feature_options
@table_options
@memory_option
@threads_option
@click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, metavar="S", help="Seed of the random choices."
)
def anomalies(paths: tuple[Path, ...], as_json: bool, threads: int | None, seed: int, **request: Any) -> None:
    """List the rows that fit no segment, and say why.

    With a MODEL, rows are judged against its segments. Without one, DATA is clustered first.
    """
    if len(paths) > 2:
        raise click.UsageError(f"Give DATA, or MODEL and DATA, not {len(paths)} files.")
    with plain_messages():
        from kentroid.jobs.anomalies.display import show_anomalies
        from kentroid.jobs.anomalies.listing import AnomalyRequest, find_anomalies

        model, options = paths[0] if len(paths) == 2 else None, {"random_state": seed, "n_threads": threads}
        found = find_anomalies(AnomalyRequest(paths[-1], model, options=options, in_full=as_json, **request))
        show_anomalies(found, request["out"], request["top"], request["lang"], as_json)
