"""`kentroid image` and `kentroid images`."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from kentroid.cli.estimator_options import METRICS, POSITIVE
from kentroid.cli.messages import plain_messages
from kentroid.cli.output_options import json_option, lang_option, out_folder_option
from kentroid.cli.resource_options import threads_option


@click.command()
@click.argument("source", metavar="IN", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "-k",
    type=click.IntRange(1, 256),
    default=256,
    show_default=True,
    metavar="K",
    help="Most colours to keep.",
)
@click.option(
    "--space",
    type=click.Choice(["oklab", "rgb"]),
    default="oklab",
    show_default=True,
    help="Where errors are measured: oklab follows the eye, rgb gives the highest PSNR.",
)
@click.option("--dither", is_flag=True, help="Trade bands for grain. The file is larger.")
@click.option(
    "--seed", type=click.IntRange(min=0), default=0, metavar="S", help="Seed of the random choices."
)
@threads_option
@click.option("--force", is_flag=True, help="Replace OUT if it exists.")
@json_option
def image(as_json: bool, **options: Any) -> None:
    """Compress a picture to K colours.

    OUT is an indexed .png or .gif. Transparency, orientation and the colour profile are kept.
    """
    with plain_messages():
        from kentroid.jobs.images.compress_file import ImageRequest, compress_image
        from kentroid.jobs.images.display import show_image

        show_image(compress_image(ImageRequest(**options)), as_json)


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("-k", type=POSITIVE, required=True, metavar="K", help="Number of clusters.")
@out_folder_option
@click.option(
    "--features",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE.npy",
    help="Your own vectors: a row for each picture, in the sorted order of their paths.",
)
@click.option("--metric", type=click.Choice(METRICS), default="euclidean", help="The distance to cluster by.")
@lang_option
@click.option(
    "--seed", type=click.IntRange(min=0), default=0, metavar="S", help="Seed of the random choices."
)
@threads_option
@click.option("--force", is_flag=True, help="Replace earlier results in DIR.")
@json_option
def images(as_json: bool, **options: Any) -> None:
    """Group a folder's pictures by colour and layout.

    Writes labels.csv, skipped.csv (the files that could not be read) and report.html, which has a contact
    sheet for each cluster. Subfolders are included.
    """
    with plain_messages():
        from kentroid.jobs.images.display import progress_of_reading, show_groups
        from kentroid.jobs.images.groups import GroupsRequest, group_images

        request = GroupsRequest(**options)
        summary = group_images(request, partial(progress_of_reading, lang=request.lang))
        show_groups(summary, request.lang, as_json)
