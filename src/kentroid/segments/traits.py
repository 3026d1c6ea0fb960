"""What sets a segment apart from all rows, and a row apart from its segment."""

from collections.abc import Sequence

import numpy as np

from kentroid.kernels.team import Team
from kentroid.preparation.categories import CategoryFeature
from kentroid.preparation.numbers import NumberFeature
from kentroid.preparation.recipe import Feature
from kentroid.report.facts import Row, Trait
from kentroid.segments.model import Segments
from kentroid.segments.norms import Norms
from kentroid.tables import Table

#: A row's traits are the columns in which it is this many standard deviations off, but at most so many.
LEAST_DEPARTURE, MOST_DEPARTURES = 2, 3


def segment_traits(
    columns: Sequence[Feature], values: Sequence[np.ndarray], labels: np.ndarray, k: int
) -> list[list[Trait]]:
    traits: list[list[Trait]] = [[] for _ in range(k)]
    order = np.argsort(labels, kind="stable")
    members = np.split(order, np.searchsorted(labels[order], np.arange(1, k)))
    for column, each in zip(columns, values, strict=True):
        known = column.known(each)
        groups = [each[rows[known[rows]]] for rows in members]
        if isinstance(column, CategoryFeature):
            found = _category_traits(column, each[known], groups)
        else:
            found = _number_traits(column, each[known], groups)
        for own, more in zip(traits, found, strict=True):
            own += more
    return traits


def unusual_rows(table: Table, segments: Segments, rows: np.ndarray, team: Team) -> list[Row]:
    """Usable rows, each with the columns that make it unusual."""
    placed, (_, values, _) = segments.place(table, rows, team)
    traits = _departures(segments.norms, values, placed.cluster)
    fields = placed.cluster.tolist(), placed.anomaly_score.tolist(), placed.is_anomaly.tolist()
    return [Row(*each) for each in zip((rows + 1).tolist(), table.cells(rows), *fields, traits, strict=True)]


def _departures(norms: Norms, values: Sequence[np.ndarray], labels: np.ndarray) -> list[list[Trait]]:
    """For each row, the columns that make it unusual, strongest first."""
    traits = []
    for row, (label, sizes) in enumerate(
        zip(labels, np.sqrt(list(norms.surprises(values, labels))).T, strict=True)
    ):
        ranked = [at for at in np.argsort(-sizes) if norms.columns[at].known(values[at][row])]
        chosen = ranked[:1] + [at for at in ranked[1:MOST_DEPARTURES] if sizes[at] >= LEAST_DEPARTURE]
        traits.append(
            [
                _departure(norms.columns[at], norms.tables[at][label], values[at][row], sizes[at])
                for at in chosen
            ]
        )
    return traits


def _departure(column: Feature, norm: np.ndarray, value: float, size: float) -> Trait:
    if isinstance(column, CategoryFeature):
        return Trait(column.name, 1.0, float(norm[int(value)]), float(size), column.labels[int(value)])
    usual = column.unscaled(norm[0])
    return Trait(column.name, float(value), usual, float(np.copysign(size, value - usual)))


def _number_traits(
    column: NumberFeature, everyone: np.ndarray, groups: list[np.ndarray]
) -> list[list[Trait]]:
    if not len(everyone):
        return [[Trait(column.name, np.nan, np.nan, np.nan)] for _ in groups]
    scaled, usual = column.scaled(everyone), float(np.median(everyone))
    mean, deviation = scaled.mean(), scaled.std() or 1.0
    return [
        [
            Trait(
                column.name,
                float(np.median(own)),
                usual,
                float((column.scaled(own).mean() - mean) / deviation),
            )
        ]
        if len(own)
        else [Trait(column.name, np.nan, usual, np.nan)]
        for own in groups
    ]


def _category_traits(
    column: CategoryFeature, everyone: np.ndarray, groups: list[np.ndarray]
) -> list[list[Trait]]:
    with np.errstate(invalid="ignore", divide="ignore"):
        usual, *shares = (
            np.bincount(each, minlength=column.width) / len(each) for each in (everyone, *groups)
        )
        effects = (np.array(shares) - usual) / np.sqrt(usual * (1 - usual))
    # Of a yes/no flag, the share of "yes" says it all.
    shown = [column.levels.index("1")] if sorted(column.labels) == ["0", "1"] else range(column.width)
    return [
        [
            Trait(column.name, float(own[at]), float(usual[at]), float(effect[at]), column.labels[at])
            for at in shown
        ]
        for own, effect in zip(shares, effects, strict=True)
    ]
