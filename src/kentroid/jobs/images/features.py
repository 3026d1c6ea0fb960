"""Thumbnails, and the features by which pictures are grouped: their colours, layout and edges."""

import numpy as np
from PIL import Image

from kentroid.jobs.images.pixels import as_picture, channels
from kentroid.jobs.images.spaces import SPACES, points_of
from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.team import Team
from kentroid.support.blas import one_blas_thread

THUMBNAIL = 160
#: A picture is described at this many pixels square, whatever its shape.
SIDE = 32
#: The knots of the colour histogram, along OKLab's lightness (from mid-grey) and its two hues.
KNOTS = np.linspace(-0.5, 0.5, 5), np.linspace(-0.24, 0.24, 5), np.linspace(-0.24, 0.24, 5)
#: The hues span about half of what the lightness does.
HUE_WEIGHT = 2.0
LAYOUT_WEIGHT, EDGE_WEIGHT = 1.5, 2.0
EDGE_DIRECTIONS = 4


def thumbnail(image: Image.Image, rough: bool = False) -> Image.Image:
    """Upright, in sRGB and over white. It shrinks a freshly opened `image` in place, to decode less of it.

    A `rough` one is only good enough to `describe`.
    """
    if rough:
        image.draft(None, (2 * SIDE, 2 * SIDE))
    if image.mode in ("RGB", "RGBA", "L", "LA", "CMYK") and "transparency" not in image.info:
        image.thumbnail((THUMBNAIL, THUMBNAIL))
    rgba = Image.fromarray(channels(as_picture(image, to_srgb=True).pixels))
    rgba.thumbnail((THUMBNAIL, THUMBNAIL))
    return Image.alpha_composite(Image.new("RGBA", rgba.size, "white"), rgba).convert("RGB")


def describe(picture: Image.Image) -> Array:
    """The features of a thumbnail. They depend on no other picture."""
    square = picture.resize((SIDE, SIDE), Image.Resampling.BILINEAR)
    with Team(1) as team:
        points = points_of(as_picture(square).pixels.ravel(), SPACES["oklab"], team)[:, :3]
    lab = points.reshape(SIDE, SIDE, 3)
    parts = (
        _histogram(points),
        LAYOUT_WEIGHT * _grid(lab[..., :1], 8),
        LAYOUT_WEIGHT * HUE_WEIGHT * _grid(lab[..., 1:], 4),
        EDGE_WEIGHT * _edges(lab[..., 0]),
    )
    return np.concatenate([part.ravel() for part in parts], dtype=np.float32)


def _histogram(points: Array) -> Array:
    """Each pixel is shared among the knots around it. The root keeps one large area from deciding all."""
    light, first, second = (
        np.maximum(1 - np.abs(values.clip(knots[0], knots[-1])[:, None] - knots) / (knots[1] - knots[0]), 0)
        for values, knots in zip(points.T, KNOTS, strict=True)
    )
    hues = (first[:, :, None] * second[:, None]).reshape(len(points), -1)
    with one_blas_thread():
        return np.sqrt(light.T @ hues / len(points))


def _grid(values: Array, cells: int) -> Array:
    """The means of a grid of cells, scaled so that a distance is a root mean square."""
    return values.reshape(cells, SIDE // cells, cells, SIDE // cells, -1).mean(axis=(1, 3)) / cells


def _edges(lightness: Array) -> Array:
    """How strong the edges of each direction are, in each of 4 x 4 cells."""
    down, across = np.gradient(lightness)
    angles = np.arctan2(down, across)[..., None] - np.arange(EDGE_DIRECTIONS) * np.pi / EDGE_DIRECTIONS
    squares = np.cos(angles.astype(np.float32)) ** 2
    return np.sqrt(_grid(np.hypot(down, across)[..., None] * squares * squares * squares, 4) / 4)
