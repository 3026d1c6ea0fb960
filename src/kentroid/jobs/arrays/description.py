"""The facts for a report on the clusters of an array."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from kentroid.engine.data.groups import rows_by_cluster
from kentroid.jobs.arrays.rows import ArrayRows, array_batches, array_sample, take_rows
from kentroid.jobs.common.saved_model import SavedModel
from kentroid.jobs.segments.description import MAP_ROWS, TYPICAL_ROWS
from kentroid.jobs.segments.fit_request import FitRequest
from kentroid.jobs.segments.judging import judge, judged_rows
from kentroid.jobs.segments.preparation.notes import note
from kentroid.jobs.segments.preparation.numbers import NumberFeature
from kentroid.jobs.segments.preparation.prototypes import subsample
from kentroid.jobs.segments.ranking import Ranking
from kentroid.jobs.segments.report import facts
from kentroid.jobs.segments.totals import UNUSUAL_ROWS
from kentroid.jobs.segments.traits import MOST_DEPARTURES, segment_traits
from kentroid.kernels.jit.team import Team
from kentroid.selection.choice import KChoice

#: Of a wider array, the report shows the columns in which the centres differ most.
MOST_COLUMNS = 30


def describe_array(
    request: FitRequest,
    rows: ArrayRows,
    model: SavedModel,
    judging: dict[str, Any],
    choice: KChoice | None,
    keep_labels: Callable[[np.ndarray], None],
    team: Team,
) -> facts.TableFacts:
    """Makes one pass over the rows, and hands each batch's labels to `keep_labels`."""
    k = len(model.centers)
    ranking = Ranking(UNUSUAL_ROWS)
    anomalies = 0
    sizes = np.zeros(k, np.int64)
    for start, batch in array_batches(rows, request.data, request.resources, request.options.get("verbose")):
        assignment = model.assign_features(batch, team)
        keep_labels(assignment.cluster)
        ranking.add(start, assignment)
        sizes += np.bincount(assignment.cluster, minlength=k)
        anomalies += int(assignment.is_anomaly.sum())
    indices = np.union1d(array_sample(rows, request.resources), ranking.rows)
    sample = take_rows(rows, indices)
    assignment = model.assign_features(sample, team)
    unusual = np.searchsorted(indices, ranking.rows)
    shown = np.sort(np.argsort(-np.ptp(model.centers, axis=0), kind="stable")[:MOST_COLUMNS])
    columns = [NumberFeature.plain(f"column_{at + 1}") for at in shown]
    values = sample[:, shown].astype(float)
    traits = segment_traits(columns, list(values.T), assignment.cluster, k)

    def row(at: int) -> facts.Row:
        cells, cluster = [f"{value:.6g}" for value in values[at]], int(assignment.cluster[at])
        return facts.Row(
            int(indices[at]) + 1,
            cells,
            cluster,
            float(assignment.anomaly_score[at]),
            bool(assignment.is_anomaly[at]),
        )

    def departures(at: int) -> list[facts.Trait]:
        usual = traits[assignment.cluster[at]]
        spreads = values[assignment.cluster == assignment.cluster[at]].std(axis=0)
        gaps = values[at] - [trait.value for trait in usual]
        return [
            facts.Trait(usual[c].column, values[at, c], usual[c].value, gaps[c] / spreads[c])
            for c in np.argsort(-np.abs(gaps))[:MOST_DEPARTURES]
            if spreads[c]
        ]

    judged = judged_rows(sample, k)
    few = sample[judged]
    verdict = judge(few, assignment.cluster[judged], None, judging, choice, few)
    mapped = np.union1d(subsample(np.arange(len(sample)), MAP_ROWS), unusual)
    typical = (
        map(row, group[:TYPICAL_ROWS])
        for group in rows_by_cluster(assignment.cluster, k, assignment.distance)
    )
    notes = [note("array")]
    if len(shown) < rows.shape[1]:
        notes.append(note("widest", count=len(shown), columns=rows.shape[1]))
    return facts.TableFacts(
        source=str(request.data),
        command=request.command,
        rows=len(rows),
        unusable=0,
        anomalies=anomalies,
        columns=[facts.ColumnFacts(column.name, "number", []) for column in columns],
        segments=[
            facts.Segment(at, int(sizes[at]), traits[at], list(own), verdict.stability.get(at))
            for at, own in enumerate(typical)
        ],
        unusual=[replace(row(at), traits=departures(at)) for at in unusual],
        sample=facts.MapSample(sample[mapped], assignment.cluster[mapped], assignment.is_anomaly[mapped]),
        silhouette=verdict.silhouette,
        choice=verdict.choice,
        k_given=choice is None,
        notes=[each.say(request.lang) for each in notes],
    )
