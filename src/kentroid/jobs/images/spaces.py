"""The colour spaces in which distances are measured, and the ways into and out of them."""

from typing import Any

import numpy as np

from kentroid.engine.matrix import read_only
from kentroid.jobs.images.pixels import WORD
from kentroid.kernels.arrays import Array, pieces
from kentroid.kernels.colors import Space, place_colors
from kentroid.kernels.jit.team import Team
from kentroid.kernels.rows import BLOCK
from kentroid.support.blas import one_blas_thread

_SRGB = np.arange(256) / 255
_LINEAR = np.where(_SRGB <= 0.04045, _SRGB / 12.92, ((_SRGB + 0.055) / 1.055) ** 2.4)
# Björn Ottosson's OKLab: linear sRGB to cone responses, and their cube roots to lightness and two hues.
TO_CONES = (
    (0.4122214708, 0.5363325363, 0.0514459929),
    (0.2119034982, 0.6806995451, 0.1073969566),
    (0.0883024619, 0.2817188376, 0.6299787005),
)
TO_OKLAB = (
    (0.2104542553, 0.7936177850, -0.0040720468),
    (1.9779984951, -2.4285922050, 0.4505937099),
    (0.0259040371, 0.7827717662, -0.8086757660),
)
#: At equal weights, OKLab spends a small palette on shades and lets the hues go grey.
HUE_WEIGHT = 1.5
_WEIGHTED: Any = (TO_OKLAB[0], *(tuple(HUE_WEIGHT * value for value in row) for row in TO_OKLAB[1:]))
_OKLAB = Space(True, _LINEAR, (0.5, 0.0, 0.0), 0.5, TO_CONES, _WEIGHTED)
SPACES = {
    "oklab": _OKLAB,
    "rgb": _OKLAB._replace(
        is_oklab=False, levels=np.arange(256.0), grey=(127.5,) * 3, half_range=127.5 * 3**0.5
    ),
}


def points_of(colors: Array, space: Space, team: Team) -> Array:
    points = np.empty((len(colors), 4), np.float32)
    cycles = len(colors) * (100 if space.is_oklab else 10)
    team.run(place_colors, pieces(len(colors), BLOCK), cycles, space, read_only(colors), points)
    return points


@one_blas_thread()
def colors_of(points: Array, space: Space) -> Array:
    """The 8-bit colours nearest to some visible points."""
    alphas = np.minimum(points[:, 3:].astype(np.float64) / space.half_range, 1)
    values: Array = points[:, :3] / alphas + space.grey
    if space.is_oklab:
        values = np.linalg.solve(space.to_cones, np.linalg.solve(space.to_point, values.T) ** 3).T
    rgba = np.hstack([np.interp(values, space.levels, np.arange(256)), 255 * alphas])
    return np.rint(rgba).astype(np.uint8, order="C").view(WORD)[:, 0]
