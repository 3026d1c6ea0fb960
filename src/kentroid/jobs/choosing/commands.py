"""`kentroid choose-k` and `kentroid compare`."""

from typing import Any

import click

from kentroid.cli.estimator_options import POSITIVE
from kentroid.jobs.choosing.flags import estimator_flags, selection_options

METHODS = ("auto", "elbow", "seeding", "silhouette", "calinski-harabasz", "davies-bouldin", "bic", "gap")
COUNT = click.IntRange(1, 1000)


@click.command("choose-k", params=estimator_flags("metric", "trim", "n_threads", "random_state"))
@click.option("--k-min", type=COUNT, default=1, metavar="K", help="Fewest clusters to try.  [default: 1]")
@click.option(
    "--k-max", type=COUNT, metavar="K", help="Most clusters to try.  [default: 20, or more while more show]"
)
@click.option(
    "--method",
    type=click.Choice(METHODS),
    default="auto",
    metavar="NAME",
    help=f"What decides: {', '.join(METHODS)}.",
)
@selection_options
def choose_k(request: Any, as_json: bool, method: str, **options: Any) -> None:
    """Find how many clusters a table or an array has, and say why.

    DATA is read and prepared as by `kentroid fit`. The answer is 1 if it has no cluster structure.
    """
    if options.get("k_max", options["k_min"]) < options["k_min"]:
        raise ValueError(f"--k-max {options['k_max']} is less than --k-min {options['k_min']}.")
    from kentroid.jobs.choosing.choose_file import choose_k_of_file
    from kentroid.jobs.choosing.display import show_choice

    show_choice(*choose_k_of_file(request, method=method.replace("-", "_"), **options), request, as_json)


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
    from kentroid.jobs.choosing.choose_file import compare_on_file
    from kentroid.jobs.choosing.display import show_comparison

    show_comparison(*compare_on_file(request, **options), request, as_json)
