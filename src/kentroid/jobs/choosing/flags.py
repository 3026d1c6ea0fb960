"""What `kentroid choose-k` and `kentroid compare` both take."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from kentroid.cli.estimator_options import estimator_options
from kentroid.cli.messages import plain_messages
from kentroid.cli.output_options import json_option, lang_option
from kentroid.cli.table_options import table_options
from kentroid.jobs.segments.preparation.flags import feature_options


def estimator_flags(*names: str) -> list[click.Parameter]:
    """Those of `kentroid fit`'s flags that set these parameters of `KMeans`."""
    every = click.command("every")(estimator_options(lambda: None)).params
    return [flag for flag in every if flag.name in names]


def selection_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command gets a `request`, `as_json`, and those of its own options that were given."""

    @click.argument("data", type=click.Path(exists=True, path_type=Path))
    @click.option(
        "--plot",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="Draw the result in a .png, .svg or .pdf.",
    )
    @click.option("--force", is_flag=True, help="Replace an earlier plot.")
    @lang_option
    @json_option
    @feature_options
    @table_options
    @wraps(command)
    def run(**options: Any) -> None:
        with plain_messages():
            from kentroid.jobs.choosing.choose_file import ChoosingRequest

            request = ChoosingRequest(**{name: options.pop(name) for name in ChoosingRequest.__annotations__})
            command(request, **{name: value for name, value in options.items() if value is not None})

    return run
