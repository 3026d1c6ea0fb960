"""The `kentroid` command. Each subcommand imports its workflow when it runs, so that `--help` is quick."""

import io
import signal
import sys

import click

from kentroid import __version__
from kentroid.cli.demo import demo
from kentroid.cli.fit import fit


@click.group(commands=[fit, demo], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="kentroid")
def command() -> None:
    """Exact, fast k-means clustering of tables and arrays."""


def main() -> None:
    # A terminal that cannot show a column's name must not fail a finished fit.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Being terminated then cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # On Windows, click would otherwise expand a file name such as data[1].csv as a pattern.
    command(prog_name="kentroid", windows_expand_args=False)
