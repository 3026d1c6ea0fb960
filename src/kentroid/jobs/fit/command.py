"""`kentroid fit`."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from kentroid.cli.estimator_options import auto_or_count, estimator_options
from kentroid.cli.messages import plain_messages
from kentroid.cli.output_options import json_option, lang_option, out_folder_option
from kentroid.cli.resource_options import resource_options
from kentroid.cli.table_options import table_options
from kentroid.jobs.segments.preparation.flags import feature_options


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("-k", type=auto_or_count, metavar="K", help="Number of segments; chosen for you if left out.")
@out_folder_option
@click.option(
    "--from",
    "earlier",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="MODEL",
    help="Refit an earlier model, keeping each segment's number.",
)
@lang_option
@click.option("--xlsx", is_flag=True, help="Also write labels.xlsx.")
@click.option(
    "--plot",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Draw the clusters in a .png, .svg or .pdf.",
)
@click.option("--force", is_flag=True, help="Replace earlier results in DIR.")
@json_option
@feature_options
@table_options
@estimator_options
@resource_options
def fit(k: int | str | None, as_json: bool, **arguments: Any) -> None:
    """Find the segments of a table, or the clusters of an array.

    DATA is a CSV, Excel, Parquet or JSON Lines file, or a .npy or .npz array. DIR gets report.html, each
    row's label, each segment's profile and model.npz for `kentroid predict`.
    """
    with plain_messages():
        from kentroid.cli.display import is_worth_a_bar
        from kentroid.jobs.fit.display import show_fit, show_fit_json
        from kentroid.jobs.fit.fit_file import FitRequest, fit_file

        own = {name: arguments.pop(name) for name in list(arguments) if name in FitRequest.__annotations__}
        options = {name: value for name, value in arguments.items() if value is not None}
        if is_worth_a_bar(own["data"]):
            options["verbose"] = True
        count = k if isinstance(k, int) else None
        summary = fit_file(FitRequest(k=count, options=options, option_flags=_flags_of(options), **own))
        (show_fit_json if as_json else show_fit)(summary)


def _flags_of(options: dict[str, Any]) -> list[str]:
    """Those that the user gave and that bear on the result."""
    context = click.get_current_context()
    return [
        word
        for parameter in context.command.params
        if parameter.name in options.keys() - {"verbose", "n_threads"}
        and context.get_parameter_source(parameter.name) is not ParameterSource.DEFAULT
        for word in (parameter.opts[0], str(options[parameter.name]))
    ]
