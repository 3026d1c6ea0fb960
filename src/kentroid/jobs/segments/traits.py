"""What sets a segment apart from all rows, and a row apart from its segment."""

from collections.abc import Sequence

import numpy as np

from kentroid.jobs.common.assignment import Trait
from kentroid.jobs.segments.distributions import ColumnDistributions
from kentroid.jobs.segments.median import median
from kentroid.jobs.segments.model import Segments
from kentroid.jobs.segments.preparation.categories import CategoryFeature
from kentroid.jobs.segments.preparation.numbers import NumberFeature
from kentroid.jobs.segments.preparation.recipe import Feature
from kentroid.jobs.segments.report.facts import Row
from kentroid.kernels.jit.team import Team
from kentroid.tables import Table

#: A row's traits are the columns in which it is this many standard deviations off, but at most so many.
LEAST_DEPARTURE, MOST_DEPARTURES = 2, 3


def segment_traits(
    columns: Sequence[Feature], values: Sequence[np.ndarray], labels: np.ndarray, k: int
) -> list[list[Trait]]:
    """For each segment, how it stands on each column or category."""
    order = np.argsort(labels, kind="stable")
    by_trait = []
    labels = labels[order].astype(np.intp)
    for column, each in zip(columns, values, strict=True):
        each = each[order]
        known = column.known(each)
        if isinstance(column, CategoryFeature):
            by_trait += _category_traits(column, each[known], labels[known], k)
        else:
            by_trait.append(_number_traits(column, each[known], labels[known], k))
    return [list(own) for own in zip(*by_trait, strict=True)]


def unusual_rows(table: Table, segments: Segments, rows: np.ndarray, team: Team) -> list[Row]:
    """Usable rows, each with the columns that make it unusual."""
    assignment, (_, values, _) = segments.assign(table, rows, team)
    traits = _departures(segments.distributions, values, assignment.cluster)
    fields = assignment.cluster.tolist(), assignment.anomaly_score.tolist(), assignment.is_anomaly.tolist()
    return [Row(*each) for each in zip((rows + 1).tolist(), table.cells(rows), *fields, traits, strict=True)]


def _departures(
    distributions: ColumnDistributions, values: Sequence[np.ndarray], labels: np.ndarray
) -> list[list[Trait]]:
    """For each row, the columns that make it unusual, strongest first."""
    columns, tables = distributions.columns, distributions.tables
    z_scores = np.sqrt(list(distributions.squared_z_scores(values, labels))).T
    traits = []
    for row, (label, sizes) in enumerate(zip(labels, z_scores, strict=True)):
        ranked = [at for at in np.argsort(-sizes) if columns[at].known(values[at][row])]
        chosen = ranked[:1] + [at for at in ranked[1:MOST_DEPARTURES] if sizes[at] >= LEAST_DEPARTURE]
        traits.append(
            [_departure(columns[at], tables[at][label], values[at][row], sizes[at]) for at in chosen]
        )
    return traits


def _departure(column: Feature, distribution: np.ndarray, value: float, size: float) -> Trait:
    if isinstance(column, CategoryFeature):
        return Trait(
            column.name, 1.0, float(distribution[int(value)]), float(size), column.labels[int(value)]
        )
    usual = column.unscaled(distribution[0])
    return Trait(column.name, float(value), usual, float(np.copysign(size, value - usual)))


def _number_traits(column: NumberFeature, values: np.ndarray, labels: np.ndarray, k: int) -> list[Trait]:
    """`labels` are in rising order."""
    if not len(values):
        return [Trait(column.name, np.nan, np.nan, np.nan)] * k
    scaled = column.scaled(values)
    sizes = np.bincount(labels, minlength=k)
    usual = float(median(values))
    means = np.bincount(labels, scaled, k) / np.where(sizes > 0, sizes, np.nan)
    effects = (means - scaled.mean()) / (scaled.std() or 1.0)
    ends = np.cumsum(sizes)
    return [
        Trait(column.name, float(median(values[end - size : end])), usual, effect)
        for size, end, effect in zip(sizes.tolist(), ends.tolist(), effects.tolist(), strict=True)
    ]


def _category_traits(
    column: CategoryFeature, values: np.ndarray, labels: np.ndarray, k: int
) -> list[list[Trait]]:
    """For each category, the segments' traits."""
    counts = np.bincount(values * k + labels, minlength=column.width * k).reshape(-1, k)
    with np.errstate(invalid="ignore", divide="ignore"):
        shares = counts / counts.sum(axis=0)
        usual = counts.sum(axis=1, keepdims=True) / len(values)
        effects = (shares - usual) / np.sqrt(usual * (1 - usual))
    # Of a yes/no flag, the share of "yes" says it all.
    shown = [column.levels.index("1")] if sorted(column.labels) == ["0", "1"] else range(column.width)
    return [
        [
            Trait(column.name, share, usual.item(at), effect, column.labels[at])
            for share, effect in zip(shares[at].tolist(), effects[at].tolist(), strict=True)
        ]
        for at in shown
    ]
