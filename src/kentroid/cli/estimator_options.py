"""One flag for each option of `KMeans`."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

SEEDINGS = ("k-means++", "random", "k-means||", "density", "subsample", "hierarchical")
METRICS = ("euclidean", "cosine", "manhattan")
POSITIVE = click.IntRange(min=1)


def seeding_or_file(text: str) -> str | Path:
    if text in SEEDINGS:
        return text
    if not Path(text).is_file():
        raise ValueError(f"{text!r} is neither a file nor one of {', '.join(SEEDINGS)}.")
    return Path(text)


def auto_or_count(text: str) -> str | int:
    if text == "auto":
        return text
    if not text.isdecimal() or int(text) < 1:
        raise ValueError(f"{text!r} is neither 'auto' nor a whole number of at least 1.")
    return int(text)


def tolerance(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise ValueError(f"{text!r} is not a finite number of at least 0.")
    return float(text)


def effort(text: str) -> str | float:
    words: dict[str, str | float] = {"auto": "auto", "on": 1.0, "off": 0.0}
    return words[text] if text in words else tolerance(text)


def share(text: str) -> float:
    if not 0 <= float(text) < 1:
        raise ValueError(f"{text!r} is not a share from 0 up to, but not including, 1.")
    return float(text)


# The second name is the estimator's parameter. A flag that is left out keeps the estimator's default.
OPTIONS = (
    click.option(
        "--init",
        "init",
        type=seeding_or_file,
        metavar="NAME|FILE",
        help=f"How to start: {', '.join(SEEDINGS)}, or a CSV, .npy or .npz file of centres.",
    ),
    click.option(
        "--n-init",
        "n_init",
        type=auto_or_count,
        metavar="N|auto",
        help="Number of starts; the one with the lowest SSE wins.",
    ),
    click.option("--max-iter", "max_iter", type=POSITIVE, metavar="N", help="Most steps for each start."),
    click.option(
        "--tol",
        "tol",
        type=tolerance,
        metavar="T",
        help="Relative change at which to stop; 0 runs until no row moves.",
    ),
    click.option(
        "--local-trials",
        "n_local_trials",
        type=POSITIVE,
        metavar="N",
        help="Candidates for each k-means++ centre; 1 is the original algorithm.",
    ),
    click.option(
        "--refine",
        "refine",
        type=effort,
        metavar="auto|on|off|EFFORT",
        help="Improve on Lloyd's result; auto does so with the default start. A number scales the effort.",
    ),
    click.option("--metric", "metric", type=click.Choice(METRICS), help="The distance to cluster by."),
    click.option(
        "--trim",
        "trim",
        type=share,
        metavar="SHARE",
        help="The share of rows, the farthest, that is labelled but does not count in the centres.",
    ),
    click.option(
        "--threads",
        "n_threads",
        type=POSITIVE,
        metavar="N",
        help="Threads to use; the result is the same for any number.",
    ),
    click.option("--device", "device", metavar="cpu|cuda", help="Where to fit; a GPU needs the gpu extra."),
    click.option(
        "--seed",
        "random_state",
        type=click.IntRange(0, 2**32 - 1),
        default=0,
        show_default=True,
        metavar="S",
        help="Seed of the random choices.",
    ),
    click.option("--verbose", "verbose", is_flag=True, default=None, help="Show progress on stderr."),
)


def estimator_options(function: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(OPTIONS):
        function = option(function)
    return function
