"""Colour quantisation: k-means on a picture's distinct colours, each weighted by its pixels."""

import math
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from PIL import Image

from kentroid.engine.fit import fit
from kentroid.engine.options import KMeansOptions
from kentroid.engine.validation import Seed, as_generator, require
from kentroid.jobs.images.cells import coarsened, weighted_points
from kentroid.jobs.images.mapping import dithered_entries, nearest_entries
from kentroid.jobs.images.pixels import WORD, Picture, as_picture, bands, channels
from kentroid.jobs.images.spaces import SPACES, colors_of, points_of
from kentroid.kernels.arrays import Array
from kentroid.kernels.colors import OPAQUE, VISIBLE, Space
from kentroid.kernels.jit.team import Team
from kentroid.support.errors import InputError

MOST_COLORS = 256
#: The search runs on colours pooled into this many cells for each entry of the palette.
CELLS_PER_ENTRY, FEWEST_CELLS = 20, 1536
SEARCH_STEPS, SEARCH_TOL = 100, 1e-3
#: The search would be most of a thumbnail's time, so its effort falls with the pixels below this many.
FULL_EFFORT_PIXELS, LEAST_EFFORT = 100_000, 0.25
#: Lloyd then finishes on the distinct colours.
FINISH_STEPS, FINISH_TOL = 20, 3e-4


def quantize(
    image: Any,
    n_colors: int = MOST_COLORS,
    space: str = "oklab",
    dither: bool = False,
    *,
    random_state: Seed = 0,
    n_threads: int | None = None,
) -> Image.Image:
    """Reduce an image to at most `n_colors` colours.

    Parameters
    ----------
    image : PIL.Image.Image or array
        An array is (height, width), or has a last axis of grey and alpha, RGB or RGBA. Its values run up to
        65535 in uint16, to 1 in floats, and otherwise to 255.
    n_colors : int from 1 to 256, default=256
    space : {"oklab", "rgb"}, default="oklab"
        Where errors are measured. OKLab follows the eye; RGB gives the highest PSNR.
    dither : bool, default=False
        Pass each pixel's error on to its neighbours, which trades bands for grain.
    random_state : int, RandomState, Generator or None, default=0
    n_threads : int or None, default=None

    Returns
    -------
    PIL.Image.Image
        A new upright image in mode "P", commonest colour first, with the transparency and the colour profile
        in its `info`. If the image has few enough colours already, every pixel keeps its own.

    Examples
    --------
    >>> np.asarray(quantize([[0, 2, 4, 200, 210]], 2, space="rgb").convert("L")).tolist()
    [[2, 2, 2, 205, 205]]
    """
    is_count = isinstance(n_colors, Integral) and 1 <= n_colors <= MOST_COLORS
    require(is_count, "n_colors", n_colors, f"an integer from 1 to {MOST_COLORS}")
    require(isinstance(space, str) and space in SPACES, "space", space, " or ".join(map(repr, SPACES)))
    require(isinstance(dither, Integral | np.bool_), "dither", dither, "True or False")
    with Team(n_threads) as team:
        rng = as_generator(random_state)
        return quantize_picture(as_picture(image), int(n_colors), SPACES[space], bool(dither), rng, team)


def quantize_picture(
    picture: Picture, size: int, space: Space, dither: bool, rng: np.random.Generator, team: Team
) -> Image.Image:
    pixels = picture.pixels
    colors, counts = _count_colors(pixels)
    if len(colors) <= size:
        palette, entries = colors, np.empty(pixels.shape, np.uint8)
        for rows in bands(pixels.shape):
            entries[rows] = np.searchsorted(palette, pixels[rows])
    else:
        palette = _choose_palette(colors, counts, size, space, rng, team)
        if dither:
            entries = dithered_entries(pixels, palette, space, team)
        else:
            entries = nearest_entries(pixels, colors, palette, space, team)
    return _palette_image(entries, palette, picture.info)


def psnr(picture: Picture, result: Image.Image, team: Team) -> float:
    """In decibels. Where there is transparency, the error is the mean of those over black and over white."""
    entries, palette, squares = np.asarray(result), palette_of(result), 0.0
    points = points_of(palette, SPACES["rgb"], team)
    for rows in bands(entries.shape):
        gaps = points_of(picture.pixels[rows].ravel(), SPACES["rgb"], team)
        gaps -= points.take(entries[rows].ravel(), axis=0)
        squares += float(np.square(gaps, out=gaps).sum())
    return 10 * math.log10(255**2 * 3 * entries.size / squares) if squares else math.inf


def palette_of(result: Image.Image) -> Array:
    """The colours of an image that `quantize` returned."""
    swatch = result.crop((0, 0, len(result.getpalette() or ()) // 3, 1))
    swatch.frombytes(bytes(range(swatch.width)))
    return np.frombuffer(swatch.convert("RGBA").tobytes(), WORD)


def _count_colors(pixels: Array) -> tuple[Array, Array]:
    """The distinct colours in rising order, and their pixels. np.unique takes twice the memory."""
    ordered = np.sort(pixels, axis=None)
    edges = np.ones(len(ordered) + 1, bool)
    np.not_equal(ordered[1:], ordered[:-1], out=edges[1:-1])
    starts = np.flatnonzero(edges).astype(np.uint32)
    return ordered[starts[:-1]], np.diff(starts)


def _choose_palette(
    colors: Array, counts: Array, size: int, space: Space, rng: np.random.Generator, team: Team
) -> Array:
    """At most `size` colours, in rising order."""
    visible, opaque = np.searchsorted(colors, np.array([VISIBLE, OPAQUE], WORD))
    clear = np.zeros(min(visible, 1), WORD)
    k = size - len(clear)
    first = opaque if k == 1 and opaque < len(colors) else visible
    colors, counts = colors[first:], counts[first:]
    if len(colors) <= k:
        return np.concatenate([clear, colors])
    if k == 0:
        raise InputError("The image has both clear and visible pixels, so it needs at least 2 colours.")
    points, weights = weighted_points(colors, counts, space, team)
    cells, cell_weights = coarsened(points, weights, max(FEWEST_CELLS, CELLS_PER_ENTRY * k))
    effort = min(max(weights.sum() / FULL_EFFORT_PIXELS, LEAST_EFFORT), 1)
    search = KMeansOptions(
        max_iter=SEARCH_STEPS, tol=SEARCH_TOL, refine=effort, random_state=rng, n_threads=team.size
    )
    start = fit(cells, k, cell_weights, search).centers
    finish = replace(search, init=start, max_iter=FINISH_STEPS, tol=FINISH_TOL, refine=False)
    centers = fit(points, k, weights, finish).centers
    if centers.shape[1] == 3:
        centers = np.column_stack([centers, np.full(k, space.half_range)])
    return np.union1d(clear, colors_of(centers, space))


def _palette_image(entries: Array, palette: Array, info: dict[str, Any]) -> Image.Image:
    """With the commonest entry first, and without those that no pixel takes."""
    image = Image.fromarray(entries)
    counts = np.array(image.histogram())
    order = np.argsort(-counts, kind="stable")
    image = image.point(np.argsort(order).tolist())
    rgba = channels(palette[order[: np.count_nonzero(counts)]])
    image.putpalette(rgba[:, :3].tobytes())
    image.info.update(info.items())
    if len(translucent := np.flatnonzero(rgba[:, 3] < 255)):
        # Pillow writes a GIF's transparency only from a single number.
        only_clear = len(translucent) == 1 and rgba[translucent[0], 3] == 0
        image.info["transparency"] = int(translucent[0]) if only_clear else rgba[:, 3].tobytes()
    return image
