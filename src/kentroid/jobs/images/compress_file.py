"""From a picture file to an indexed PNG or GIF."""

import math
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, PngImagePlugin

from kentroid.jobs.images.files import open_image, own_size_limit
from kentroid.jobs.images.palette import palette_of, psnr, quantize_picture
from kentroid.jobs.images.pixels import Picture, as_picture, bands, channels
from kentroid.jobs.images.spaces import SPACES
from kentroid.kernels.jit.team import Team
from kentroid.storage.atomic import staged_file
from kentroid.support.errors import InputError

FORMATS = {".png": "PNG", ".gif": "GIF"}
GIF_SIDE = 65535
#: Up to this size the tightest PNG compression is worth its time.
SMALL_PIXELS = 1_000_000


@dataclass(frozen=True)
class ImageRequest:
    source: Path
    out: Path
    k: int
    space: str = "oklab"
    dither: bool = False
    seed: int = 0
    threads: int | None = None
    force: bool = False


class Swatch(NamedTuple):
    #: Such as #1f77b4, with two more digits if it is not opaque.
    hex: str
    share: float


@dataclass(frozen=True)
class ImageSummary:
    width: int
    height: int
    bytes_before: int
    bytes_after: int
    #: In decibels; None if no pixel changed.
    psnr: float | None
    palette: list[Swatch]


def compress_image(request: ImageRequest) -> ImageSummary:
    kind = FORMATS.get(request.out.suffix.lower())
    if kind is None:
        raise InputError(f"{request.out} must end in .png or .gif, the formats that hold a palette.")
    with staged_file(request.out, [request.source], request.force) as draft, own_size_limit():
        picture = _read(request.source, for_gif=kind == "GIF")
        with Team(request.threads) as team:
            rng, space = np.random.default_rng(request.seed), SPACES[request.space]
            result = quantize_picture(picture, request.k, space, request.dither, rng, team)
            decibels = psnr(picture, result, team)
        result.save(draft, kind, **(_png_options(result) if kind == "PNG" else {"interlace": False}))
        sizes = request.source.stat().st_size, draft.stat().st_size
    return ImageSummary(*result.size, *sizes, decibels if decibels < math.inf else None, _swatches(result))


def _read(path: Path, for_gif: bool) -> Picture:
    with open_image(path) as image:
        # The further frames of a camera's JPEG are previews, and a Photoshop file's are its layers.
        frames = 1 if image.format in ("MPO", "PSD") else getattr(image, "n_frames", 1)
        if frames > 1:
            raise InputError(f"it has {frames} frames or pages, and all but one would be lost")
        picture = as_picture(image, to_srgb=for_gif)
    if for_gif:
        _fit_gif(picture)
    return picture


def _fit_gif(picture: Picture) -> None:
    if max(picture.pixels.shape) > GIF_SIDE:
        raise InputError(f"A GIF is at most {GIF_SIDE:,} pixels wide and high. Write a PNG.")
    rounded = 0
    for rows in bands(picture.pixels.shape):
        alphas = channels(picture.pixels[rows])[..., 3]
        whole = (alphas >> 7) * 255
        rounded += int(np.count_nonzero(alphas != whole))
        alphas[:] = whole
        picture.pixels[rows][whole == 0] = 0
    if rounded:
        message = (
            f"A GIF has no partial transparency, so {rounded:,} pixels became clear or opaque. A PNG has."
        )
        warnings.warn(message, stacklevel=1)


def _png_options(image: Image.Image) -> dict[str, Any]:
    """Pillow takes the profile and the transparency from `info` by itself, but not the rest."""
    info, chunks = image.info, PngImagePlugin.PngInfo()
    for name, chunk in (("gamma", b"gAMA"), ("chromaticity", b"cHRM")):
        if name in info:
            chunks.add(chunk, np.rint(np.atleast_1d(info[name]) * 100_000).astype(">u4").tobytes())
    if "srgb" in info:
        chunks.add(b"sRGB", bytes([info["srgb"]]))
    dpi = info.get("dpi", ())
    return {
        "pnginfo": chunks,
        "dpi": dpi if all(0 < each < 1e6 for each in dpi) else None,
        "compress_level": 9 if image.width * image.height <= SMALL_PIXELS else 6,
    }


def _swatches(image: Image.Image) -> list[Swatch]:
    return [
        Swatch("#" + rgba[: 3 if rgba[3] == 255 else 4].tobytes().hex(), count / (image.width * image.height))
        for rgba, count in zip(channels(palette_of(image)), image.histogram(), strict=False)
    ]
