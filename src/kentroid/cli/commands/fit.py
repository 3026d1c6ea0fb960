"""`kentroid fit`."""

from pathlib import Path
from typing import Any

import click

from kentroid.cli.estimator_options import POSITIVE, estimator_options
from kentroid.cli.messages import plain_messages


def separator(text: str) -> str:
    character = "\t" if text in ("tab", r"\t") else text
    if len(character) != 1 or character in '"\r\n':
        raise ValueError(f"{text!r} cannot separate cells. Give one character, or 'tab'.")
    return character


@click.command()
@click.argument("data", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("-k", type=POSITIVE, required=True, metavar="K", help="Number of clusters.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    metavar="DIR",
    help="Folder for the results; made if missing.",
)
@click.option("--force", is_flag=True, help="Replace earlier results in DIR.")
@click.option("--json", "as_json", is_flag=True, help="Print the summary as one JSON object.")
@estimator_options
@click.option("--header/--no-header", default=None, help="Whether a table's first row is column names.")
@click.option("--delimiter", type=separator, metavar="CHAR", help="What separates a table's cells.")
@click.option("--encoding", metavar="NAME", help="A table's text encoding, such as gbk.")
@click.option("--array", "array_name", metavar="NAME", help="Which array of an .npz file to cluster.")
def fit(
    data: Path,
    k: int,
    out: Path,
    force: bool,
    as_json: bool,
    header: bool | None,
    delimiter: str | None,
    encoding: str | None,
    array_name: str | None,
    **options: Any,
) -> None:
    """Cluster the rows of a numeric CSV, .npy or .npz file.

    A table gives labels.csv (its rows plus cluster and distance) and clusters.csv. An array gives labels.npy
    and centers.npy. Columns are used as they are, without scaling.
    """
    with plain_messages():
        from kentroid.cli.display import show_fit, show_fit_json
        from kentroid.workflows.fit import FitRequest, fit_file
        from kentroid.workflows.tables import TableFormat

        given = {name: value for name, value in options.items() if value is not None}
        layout = TableFormat(header, delimiter, encoding)
        summary = fit_file(FitRequest(data, k, out, given, layout, array_name, force))
        (show_fit_json if as_json else show_fit)(summary)
