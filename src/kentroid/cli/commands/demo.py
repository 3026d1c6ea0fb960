"""`kentroid demo`."""

import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from kentroid.cli.commands.fit import fit
from kentroid.cli.messages import plain_messages, printable
from kentroid.cli.output_options import lang_option


@click.command()
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Folder for the pictures and the report.  [default: a new one, kentroid-demo]",
)
@click.option("--force", is_flag=True, help="Replace earlier results in DIR.")
@lang_option
def demo(out: Path | None, force: bool, lang: str) -> None:
    """Show k-means++ at work, and make a report from a messy table."""
    with plain_messages():
        from kentroid.workflows.demo import files, starts, wine

        out = out or files.unused_folder()
        _heading("1. Why the start matters")
        contests = files.write_demo(out, lang, force)
        click.echo(f"Of {starts.RUNS} runs from one start each, how many found the Gaussian groups:\n")
        _table(["", *starts.STARTS], ([contest.name, *contest.found.values()] for contest in contests))
        click.echo(printable(f"See {out / files.PICTURE} and {out / files.ANIMATION}."))

        _heading("2. Real data")
        counts = wine.cultivar_counts()
        click.echo("Italian wines (the UCI Wine data), clustered by chemistry without their cultivars:\n")
        cultivars = [f"cultivar {number + 1}" for number in range(counts.shape[1])]
        _table(["", *cultivars], ([f"cluster {cluster}", *row] for cluster, row in enumerate(counts)))
        click.echo(
            f"{counts.max(axis=1).sum()} of {counts.sum()} wines are of their cluster's main cultivar."
        )

    _heading("3. From a messy table of made-up customers to a report")
    results = out / "segments"
    arguments = [str(out / files.TABLE), "--out", str(results)]
    arguments += ["--lang", lang] * (lang != "en") + ["--force"] * force
    click.echo(printable(f"$ kentroid fit {shlex.join(arguments)}") + "\n")
    fit.main(arguments, "kentroid fit", standalone_mode=False, windows_expand_args=False)
    click.echo(f"\nOpen {(results / 'report.html').resolve().as_uri()} in a browser.")


def _heading(text: str) -> None:
    click.secho(f"\n{text}\n", bold=True)


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for name, *cells in [header, *rows]:
        click.echo(f"  {name:22}" + "".join(f"{cell:>12}" for cell in cells))
    click.echo()
