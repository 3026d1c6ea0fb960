"""The flags that say where a command's results go, and in what form."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from kentroid.support.wording import LANGUAGES

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
lang_option = click.option(
    "--lang", type=click.Choice(list(LANGUAGES)), default="en", help="The language of the results."
)
out_folder_option = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    metavar="DIR",
    help="Folder for the results; made if missing.",
)


def out_file_option(help: str, required: bool = False) -> Callable[..., Any]:
    file = click.Path(dir_okay=False, path_type=Path)
    return click.option("--out", type=file, required=required, metavar="FILE", help=help)
