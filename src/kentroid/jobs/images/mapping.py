"""Give each pixel an entry of a palette. Opaque pixels stay opaque, and clear ones clear."""

import numpy as np

from kentroid.engine.matrix import Matrix, read_only
from kentroid.engine.metrics.euclidean import Euclidean
from kentroid.jobs.images.pixels import bands
from kentroid.jobs.images.spaces import points_of
from kentroid.kernels.arrays import Array, aligned, pieces
from kentroid.kernels.colors import BAND, OPAQUE, STRIP, Choices, Space, dither_bands
from kentroid.kernels.jit.team import Team
from kentroid.support.sizes import SIZES

RGB_BITS = 0xFFFFFF


def _nearest(colors: Array, points: Array, space: Space, team: Team) -> Array:
    entries = np.empty(len(colors), np.uint8)
    for first in range(0, len(colors), SIZES.band_pixels):
        some = slice(first, first + SIZES.band_pixels)
        entries[some] = Euclidean().labels(Matrix(points_of(colors[some], space, team), team), points)
    return entries


def _first_opaque(palette: Array) -> int:
    return int(np.searchsorted(palette, np.uint32(OPAQUE))) % len(palette)


def nearest_entries(pixels: Array, colors: Array, palette: Array, space: Space, team: Team) -> Array:
    """`colors` are the pixels' distinct ones. They and the palette are sorted, so by alpha first."""
    points, first = points_of(palette, space, team), _first_opaque(palette)
    opaque = colors[np.searchsorted(colors, np.uint32(OPAQUE)) :]
    by_rgb, out = np.zeros(RGB_BITS + 1, np.uint8), np.empty(pixels.shape, np.uint8)
    by_rgb[opaque & RGB_BITS] = _nearest(opaque, points[first:], space, team) + first
    for rows in bands(pixels.shape):
        by_rgb.take(pixels[rows] & RGB_BITS, out=out[rows], mode="wrap")
        if len(opaque) < len(colors):
            others = pixels[rows] < OPAQUE
            out[rows][others] = _nearest(pixels[rows][others], points, space, team)
    return out


def dithered_entries(pixels: Array, palette: Array, space: Space, team: Team) -> Array:
    """The palette is sorted, so by alpha first."""
    points, size = points_of(palette, space, team), STRIP * pieces(len(palette), STRIP)
    lows, highs = np.empty((2, 2, 4), np.float32)
    choices = Choices(aligned((2, 5, size), np.float32), lows, highs, clear=0)
    choices.points[:, :4], choices.points[:, 4] = np.inf, np.arange(size)
    for opaque, first in enumerate((0, _first_opaque(palette))):
        choices.points[opaque, :4, first : len(palette)] = points[first:].T
        lows[opaque], highs[opaque] = points[first:].min(axis=0), points[first:].max(axis=0)
    out = np.empty(pixels.shape, np.uint8)
    scratch = np.empty((team.size, 2, pixels.shape[1] + 3, 4), np.float32)
    cycles = pixels.size * (200 + size)
    team.run(dither_bands, pieces(len(pixels), BAND), cycles, space, read_only(pixels), choices, scratch, out)
    return out
