"""`kentroid demo`."""

import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from kentroid.cli.messages import plain_messages, printable
from kentroid.cli.output_options import lang_option
from kentroid.jobs.fit.command import fit
from kentroid.support.wording import Wording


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
    t = Wording(lang, Path(__file__).with_suffix(".toml"))
    with plain_messages():
        from kentroid.jobs.demo import files, starts, wine

        out = out or files.unused_folder()
        _heading(t("starts"))
        comparisons = files.write_demo(out, lang, force)
        click.echo(t("contest", runs=starts.RUNS) + "\n")
        _table(["", *map(t, starts.STARTS)], ([t(each.name), *each.found.values()] for each in comparisons))
        click.echo(printable(t("see", picture=out / files.PICTURE, animation=out / files.ANIMATION)))

        _heading(t("real"))
        counts = wine.cultivar_counts()
        click.echo(t("wines") + "\n")
        cultivars = [t("cultivar", number=number + 1) for number in range(counts.shape[1])]
        _table(["", *cultivars], ([t("cluster", number=number), *row] for number, row in enumerate(counts)))
        click.echo(t("agreement", right=counts.max(axis=1).sum(), wines=counts.sum()))

    _heading(t("table"))
    results = out / "segments"
    arguments = [str(out / files.TABLE), "--out", str(results)]
    if lang != "en":
        arguments += ["--lang", lang]
    if force:
        arguments.append("--force")
    click.echo(printable(f"$ kentroid fit {shlex.join(arguments)}") + "\n")
    fit.main(arguments, "kentroid fit", standalone_mode=False, windows_expand_args=False)
    click.echo("\n" + t("open", address=(results / "report.html").resolve().as_uri()))


def _heading(text: str) -> None:
    click.secho(f"\n{text}\n", bold=True)


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.cells import set_cell_size

    from kentroid.support.padding import flush_right

    for name, *cells in (map(str, row) for row in (header, *rows)):
        click.echo(f"  {set_cell_size(name, 22)}" + "".join(flush_right(cell, 12) for cell in cells))
    click.echo()
