"""`kentroid predict`."""

from pathlib import Path
from typing import Any

import click

from kentroid.cli.messages import plain_messages
from kentroid.cli.output_options import json_option, lang_option, out_file_option
from kentroid.cli.resource_options import memory_option, threads_option
from kentroid.cli.table_options import table_options
from kentroid.jobs.segments.preparation.flags import array_option


@click.command()
@click.argument("model", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@out_file_option("For a table, a .csv or .xlsx file; for an array, .npy or .csv.", required=True)
@lang_option
@click.option("--force", is_flag=True, help="Replace FILE.")
@json_option
@table_options
@array_option
@memory_option
@threads_option
@click.option("--verbose", is_flag=True, help="Show progress on stderr.")
def predict(as_json: bool, verbose: bool, **request: Any) -> None:
    """Label new rows with a saved model.

    Columns are matched by name. Each row gets cluster, distance, anomaly_score and is_anomaly. Drift and
    changed units give a warning.
    """
    with plain_messages():
        from kentroid.cli.display import is_worth_a_bar
        from kentroid.jobs.predict.display import show_prediction
        from kentroid.jobs.predict.predict_file import PredictRequest, predict_file

        verbose = verbose or is_worth_a_bar(request["data"])
        show_prediction(predict_file(PredictRequest(verbose=verbose, **request)), request["lang"], as_json)
