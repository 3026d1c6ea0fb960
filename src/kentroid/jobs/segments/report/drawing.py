"""Coordinates and colours for the charts that a template draws as SVG, in the readers' own fonts."""

import math
from dataclasses import dataclass

import numpy as np

from kentroid.jobs.segments.report.facts import MapSample
from kentroid.plot.projection import principal_plane

MAP_WIDTH, MAP_HEIGHT, MAP_MARGIN = 720, 460, 22
#: The part of the curve's 400 x 230 box that holds the line.
CURVE_LEFT, CURVE_RIGHT, CURVE_TOP, CURVE_BOTTOM = 56, 386, 16, 186
MOST_TICKS = 12
#: The effect, in standard deviations, at which a bar is full and a shade is deepest.
FULL_EFFECT = 2.0
BELOW, ABOVE = np.array([74, 148, 208]), np.array([238, 134, 58])


@dataclass(frozen=True)
class Map:
    #: For each cluster, its dots as an SVG path, and its middle in percent of the map.
    dots: dict[int, str]
    middles: dict[int, tuple[float, float]]
    anomalies: list[list[int]]
    count: int
    #: The share of the variance that the map shows.
    shown: float
    is_line: bool


@dataclass(frozen=True)
class Curve:
    points: dict[int, tuple[float, float]]
    k_ticks: list[int]
    #: Scores, and their heights.
    levels: list[tuple[float, float]]


def draw_map(sample: MapSample) -> Map:
    usable = sample.labels >= 0
    features, labels, is_anomaly = sample.features[usable], sample.labels[usable], sample.is_anomaly[usable]
    # Anomalies set neither the plane nor the scale, or one far row would squeeze the rest into a dot.
    framed = ~is_anomaly if (~is_anomaly).any() else is_anomaly
    plane = principal_plane(features[framed])
    points = plane.project(features)
    is_line = bool(plane.shares[1] < 1e-9)
    if is_line:
        points[:, 1] = np.random.default_rng(0).random(len(points))
    low, high = points[framed].min(axis=0), points[framed].max(axis=0)
    size = np.array([MAP_WIDTH, MAP_HEIGHT])
    offsets = (points - (low + high) / 2) / np.where(high > low, high - low, 1) * [1, -1]
    places = np.rint(size / 2 + offsets * (size - 2 * MAP_MARGIN)).clip(8, size - 8).astype(int)
    members = {int(cluster): places[framed & (labels == cluster)] for cluster in np.unique(labels[framed])}
    return Map(
        dots={cluster: "".join(f"M{x} {y}h0" for x, y in own) for cluster, own in members.items()},
        middles={cluster: tuple(100 * np.median(own, axis=0) / size) for cluster, own in members.items()},
        anomalies=places[is_anomaly].tolist(),
        count=len(places),
        shown=float(min(plane.shares.sum().round(9), 1)),
        is_line=is_line,
    )


def draw_curve(ks: np.ndarray, scores: np.ndarray, chosen: int) -> Curve | None:
    known = np.isfinite(scores)
    ks, scores = ks[known], scores[known]
    if len(ks) < 2:
        return None
    levels = _round_levels(scores.min(), scores.max())
    xs = np.interp(ks, [ks[0], ks[-1]], [CURVE_LEFT + 10, CURVE_RIGHT]).round(1)
    ys = np.interp(scores, levels[[0, -1]], [CURVE_BOTTOM, CURVE_TOP]).round(1)
    heights = np.interp(levels, levels[[0, -1]], [CURVE_BOTTOM, CURVE_TOP]).round(1)
    tick_step = math.ceil(len(ks) / MOST_TICKS)
    return Curve(
        points={int(k): (x, y) for k, x, y in zip(ks, xs, ys, strict=True)},
        k_ticks=ks[(ks - chosen) % tick_step == 0].tolist(),
        levels=list(zip(levels, heights, strict=True)),
    )


def _round_levels(low: float, high: float) -> np.ndarray:
    rough = (high - low) / 4 or 1.0
    unit = 10 ** np.floor(np.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    first = np.floor(low / step)
    return np.arange(first, max(np.ceil(high / step), first + 1) + 1) * step


def bar_length(effect: float) -> float:
    """An effect as a share of a full bar, from -1 to 1."""
    return float(np.clip(np.nan_to_num(effect) / FULL_EFFECT, -1, 1))


def shade(effect: float) -> str:
    """Blue below and orange above, light enough for dark text."""
    mixed = 250 + ((ABOVE if effect > 0 else BELOW) - 250) * abs(bar_length(effect))
    return "#{:02x}{:02x}{:02x}".format(*mixed.astype(int))
