"""`kentroid image`."""

from pathlib import Path
from typing import Any

import click

from kentroid.cli.messages import plain_messages
from kentroid.cli.output_options import json_option
from kentroid.cli.scale_options import threads_option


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
        from kentroid.cli.image_display import show_image
        from kentroid.workflows.image import ImageRequest, compress_image

        show_image(compress_image(ImageRequest(**options)), as_json)
