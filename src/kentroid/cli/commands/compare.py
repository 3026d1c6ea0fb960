"""`kentroid compare`."""

from typing import Any

import click

from kentroid.cli.estimator_options import POSITIVE
from kentroid.cli.selection_options import estimator_flags, selection_options


@click.command(params=estimator_flags("max_iter", "tol", "metric", "trim", "n_threads", "random_state"))
@click.option("-k", type=POSITIVE, required=True, metavar="K", help="Number of clusters.")
@click.option(
    "--runs", type=POSITIVE, default=10, show_default=True, metavar="N", help="Fits for each seeding."
)
@selection_options
def compare(request: Any, as_json: bool, **options: Any) -> None:
    """Compare random starts, k-means++ and the other seedings on your data.

    For each, it gives the mean and spread of the SSE, the iterations, the silhouette and the time. DATA is
    read and prepared as by `kentroid fit`.
    """
    from kentroid.cli.selection_display import show_comparison
    from kentroid.workflows.selection import compare_on_file

    show_comparison(*compare_on_file(request, **options), request, as_json)
