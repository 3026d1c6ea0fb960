"""Print the results of `kentroid image` and `kentroid images`."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from kentroid.cli.messages import printable
from kentroid.report.formats import percent

if TYPE_CHECKING:
    from kentroid.jobs.images.compress_file import ImageSummary, Swatch
    from kentroid.jobs.images.groups import GroupsSummary

SWATCHES_IN_A_LINE = 4
MOST_LINES = 20


def show_image(summary: ImageSummary, as_json: bool) -> None:
    palette, before, after = summary.palette, summary.bytes_before, summary.bytes_after
    if as_json:
        click.echo(json.dumps(asdict(summary) | {"palette": [each._asdict() for each in palette]}))
        return
    change = (
        f"{before / after:.1f} times smaller"
        if after < 0.95 * before
        else f"{after / before:.0%} of the size"
    )
    click.echo(f"Pixels   {summary.width} x {summary.height}")
    click.echo(f"Size     {before:,} bytes before, {after:,} after ({change})")
    click.echo(
        "PSNR     " + (f"{summary.psnr:.2f} dB" if summary.psnr is not None else "infinite: unchanged")
    )
    click.echo(f"Colours  {len(palette)}\n")
    width = max(len(each.hex) for each in palette)
    for first in range(0, len(palette), SWATCHES_IN_A_LINE):
        click.echo("   ".join(_swatch(each, width) for each in palette[first : first + SWATCHES_IN_A_LINE]))
    if after > before:
        click.echo("Note: the result is larger than the input, as is usual when that is a JPEG.", err=True)


def _swatch(swatch: Swatch, width: int) -> str:
    red, green, blue = bytes.fromhex(swatch.hex[1:7])
    sample = click.style("  ", bg=(red, green, blue)) + " " if sys.stdout.isatty() else ""
    return f"{sample}{swatch.hex:{width}} {swatch.share:6.1%}"


def progress_of_reading(results: Iterable[Any], total: int, lang: str) -> Iterable[Any]:
    if not sys.stderr.isatty():
        return results
    from rich.console import Console
    from rich.progress import track

    from kentroid.jobs.images.contact_sheets import PAGE

    return track(results, PAGE.wording(lang)("reading"), total, console=Console(stderr=True), transient=True)


def show_groups(summary: GroupsSummary, lang: str, as_json: bool) -> None:
    from kentroid.jobs.images.contact_sheets import PAGE

    say = PAGE.wording(lang)
    for name, problem in list(summary.skipped.items())[:MOST_LINES]:
        # Only English has the details, which come from Pillow or the system.
        reason = problem.reason if lang == "en" else say(f"problem_{problem.kind}")
        click.echo(printable(say("skipped_file", file=name, reason=reason)), err=True)
    if len(summary.skipped) > MOST_LINES:
        click.echo(say("more_skipped", count=len(summary.skipped) - MOST_LINES), err=True)
    sizes, total = summary.sizes, sum(summary.sizes)
    if as_json:
        reasons = {name: problem.reason for name, problem in summary.skipped.items()}
        record = {"k": len(sizes), "pictures": total} | asdict(summary) | {"skipped": reasons}
        click.echo(json.dumps(record, default=str))
        return
    click.echo(say("totals", pictures=total, clusters=len(sizes), skipped=len(summary.skipped)) + "\n")
    click.echo(say("table_head"))
    for cluster, (size, name) in enumerate(zip(sizes[:MOST_LINES], summary.typical, strict=False)):
        click.echo(f"{cluster:7}  {size:8,}  {percent(size / total):>5}  {printable(name)}")
    if len(sizes) > MOST_LINES:
        click.echo(say("more_clusters", count=len(sizes) - MOST_LINES))
    click.echo("\n" + printable(say("wrote", files=say.listed(summary.files))))
