"""The `kentroid` command, also run as `python -m kentroid`."""

import gc
import io
import os
import signal
import sys

import click

from kentroid import __version__
from kentroid.jobs.anomalies.command import anomalies
from kentroid.jobs.choosing.commands import choose_k, compare
from kentroid.jobs.demo.command import demo
from kentroid.jobs.fit.command import fit
from kentroid.jobs.images.commands import image, images
from kentroid.jobs.neighbors.command import similar
from kentroid.jobs.predict.command import predict
from kentroid.jobs.recommendations.command import recommend
from kentroid.jobs.texts.command import text

#: Each imports its job only when it runs, so that --help is quick.
COMMANDS = [anomalies, choose_k, compare, demo, fit, image, images, predict, recommend, similar, text]


@click.group(commands=COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="kentroid")
def command() -> None:
    """Exact, fast k-means clustering of tables and arrays."""


def main() -> None:
    # A terminal that cannot show a column's name must not fail a finished fit.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Being terminated then cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # OpenBLAS's idle threads would spin long after each product, on the cores that ours need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "10")
    # The imports make many objects and no garbage.
    gc.set_threshold(100_000)
    # On Windows, click would otherwise expand a file name such as data[1].csv as a pattern.
    try:
        command(prog_name="kentroid", windows_expand_args=False)
    finally:
        gc.freeze()  # Sweeping all of Numba's objects on the way out would take longer than a small fit.


if __name__ == "__main__":
    main()
