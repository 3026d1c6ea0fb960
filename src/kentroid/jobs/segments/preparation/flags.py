"""The flags that say how a file's columns become features."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from kentroid.jobs.segments.preparation.options import SCALES, PrepareOptions
from kentroid.support.errors import InputError


def components(text: str) -> float:
    if text.isdecimal() and int(text) >= 1:
        return int(text)
    share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    if not 0 < share < 1:
        raise ValueError(f"{text!r} is neither a number of components nor a share between 0 and 1.")
    return share


def _names(flag: str, text: str) -> Callable[..., Any]:
    return click.option(flag, multiple=True, metavar="NAME,...", help=text)


array_option = click.option(
    "--array", "array_name", metavar="NAME", help="Which array of an .npz file to use."
)
OPTIONS = (
    _names("--columns", "Use exactly these columns."),
    _names("--ignore", "Leave these columns out."),
    _names("--categorical", "Read these columns as categories."),
    click.option(
        "--weight",
        multiple=True,
        metavar="NAME[=W]",
        help="NAME=2 makes a column count double. NAME alone is a column of weights for the rows.",
    ),
    click.option(
        "--scale",
        "scales",
        multiple=True,
        metavar="[NAME=]HOW",
        help=f"How to scale all numbers, or one column: {', '.join(SCALES)}.",
    ),
    click.option(
        "--pca",
        type=components,
        metavar="N|SHARE",
        help="Keep N principal components, or this share of the variance.",
    ),
    click.option("--keep-codes", is_flag=True, help="Take values such as -999 as they are, not as missing."),
    array_option,
)


def feature_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """The command gets `preparing`, a `PrepareOptions`, and `array_name`."""

    @wraps(function)
    def command(*, weight: tuple[str, ...], scales: tuple[str, ...], **others: Any) -> Any:
        plain = {name: others.pop(name) for name in ("columns", "ignore", "categorical", "pca", "keep_codes")}
        (row_weight, weights), (scale, own_scales) = _split("--weight", weight), _split("--scale", scales)
        try:
            preparing = PrepareOptions(
                row_weight=row_weight,
                column_weights={name: _number(text) for name, text in weights.items()},
                scale=scale or "auto",
                column_scales=own_scales,
                **plain,
            )
        except InputError as error:
            raise click.UsageError(str(error)) from error
        return function(preparing=preparing, **others)

    for option in reversed(OPTIONS):
        command = option(command)
    return command


def _split(flag: str, entries: tuple[str, ...]) -> tuple[str | None, dict[str, str]]:
    """The one entry without "=", and the others by name."""
    bare = [entry for entry in entries if "=" not in entry]
    if len(bare) > 1:
        raise click.UsageError(
            f"{flag} takes only one entry without '=', but got {bare[0]!r} and {bare[1]!r}."
        )
    pairs = (entry.rpartition("=") for entry in entries if "=" in entry)
    return next(iter(bare), None), {name.strip(): value.strip() for name, _, value in pairs}


def _number(text: str) -> Any:
    try:
        return float(text)
    except ValueError:
        return text  # PrepareOptions says what is wrong with it
