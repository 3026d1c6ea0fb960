"""Gather the facts that a report on fitted segments is made from."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kentroid.engine.data.groups import rows_by_cluster
from kentroid.jobs.common.assignment import nearest
from kentroid.jobs.segments.fitting import SegmentFit, SegmentSettings
from kentroid.jobs.segments.judging import judge, judged_rows
from kentroid.jobs.segments.model import Segments
from kentroid.jobs.segments.preparation.notes import Note, note
from kentroid.jobs.segments.preparation.prototypes import subsample
from kentroid.jobs.segments.preparation.recipe import Decision
from kentroid.jobs.segments.report import facts
from kentroid.jobs.segments.totals import SegmentTotals
from kentroid.jobs.segments.traits import segment_traits, unusual_rows
from kentroid.kernels.jit.team import Team
from kentroid.tables import Table

TYPICAL_ROWS, MAP_ROWS = 3, 2000


def decisions_for(table: Table, segments: Segments) -> dict[str, Decision]:
    """By the names of this table's columns, which need not be those that the model learned from."""
    known = {
        found.name: decision
        for name, decision in segments.recipe.decisions.items()
        if (found := table.find(name))
    }
    return {name: known.get(name, Decision("ignored", [note("not_in_model")])) for name in table.names}


def columns_of(table: Table, segments: Segments, totals: SegmentTotals, lang: str) -> list[facts.ColumnFacts]:
    missing = {
        table[c.name].name: int(count) for c, count in zip(segments.recipe.used, totals.missing, strict=True)
    }
    return [
        facts.ColumnFacts(
            name,
            role,
            [each.say(lang) for each in notes],
            missing.get(name, table[name].n_missing),
            table[name].unit,
        )
        for name, (role, notes) in decisions_for(table, segments).items()
    ]


def segment_outlines(fitted: SegmentFit, totals: SegmentTotals, team: Team) -> list[facts.Segment]:
    """The segments' sizes and traits, which is enough to name them."""
    segments, sample = fitted.segments, fitted.sample
    labels, _ = nearest(sample.features, segments.centers, segments.metric, team)
    traits = segment_traits(segments.recipe.used, sample.values, labels, len(segments.centers))
    return [facts.Segment(at, int(size), traits[at], []) for at, size in enumerate(totals.sizes)]


def describe(
    table: Table,
    settings: SegmentSettings,
    fitted: SegmentFit,
    totals: SegmentTotals,
    command: str,
    lang: str,
    team: Team,
) -> facts.TableFacts:
    """`totals` has counted every row of the table."""
    segments, sample, unusual = fitted.segments, fitted.sample, totals.unusual.rows
    labels, distances = nearest(sample.features, segments.centers, segments.metric, team)
    judged = judged_rows(sample.features, len(segments.centers))
    shown = sample.where(judged)
    options = settings.judging | {"metric": segments.metric}
    jittered = shown.jittered(segments.recipe)
    verdict = judge(shown.features, labels[judged], shown.weights, options, fitted.choice, jittered)
    # A row with gaps shows less of what its segment is like.
    gaps = sum(~column.known(each) for column, each in zip(segments.recipe.used, sample.values, strict=True))
    groups = rows_by_cluster(labels, len(segments.centers), np.asarray(gaps), distances)
    typical = [sample.rows[group[:TYPICAL_ROWS]] for group in groups]
    cells = iter(table.cells(np.concatenate(typical)))
    cards = [
        replace(
            card,
            typical=[facts.Row(int(row) + 1, next(cells), card.cluster) for row in rows],
            stability=verdict.stability.get(card.cluster),
        )
        for card, rows in zip(segment_outlines(fitted, totals, team), typical, strict=True)
    ]
    mapped_rows = np.union1d(subsample(sample.rows, MAP_ROWS), unusual)
    mapped, prepared = segments.assign(table, mapped_rows, team)
    return facts.TableFacts(
        source=table.source,
        command=command,
        rows=len(table),
        unusable=len(table) - int(totals.sizes.sum()),
        anomalies=int(totals.anomalies.sum()),
        columns=columns_of(table, segments, totals, lang),
        segments=cards,
        unusual=[_against_medians(row, cards) for row in unusual_rows(table, segments, unusual, team)],
        sample=facts.MapSample(prepared.features, mapped.cluster, mapped.is_anomaly),
        silhouette=verdict.silhouette,
        choice=verdict.choice,
        k_given=fitted.choice is None,
        notes=[each.say(lang) for each in table.facts]
        + [each.say(lang) for each in _notes(settings, fitted, totals)],
    )


def _notes(settings: SegmentSettings, fitted: SegmentFit, totals: SegmentTotals) -> list[Note]:
    notes = list(fitted.segments.recipe.notes)
    if settings.earlier:
        # The recipe's sample was of the earlier table.
        notes = [note("refitted"), *(each for each in notes if each.key != "sampled")]
    if totals.missing.any():
        notes.append(note("filled"))
    if len(fitted.outliers):
        notes.append(note("outliers", count=len(fitted.outliers)))
    return notes + fitted.warnings


def _against_medians(row: facts.Row, cards: Sequence[facts.Segment]) -> facts.Row:
    """So that what is called usual for the row is what its segment's card shows."""
    medians = {trait.column: trait.value for trait in cards[row.cluster].traits if trait.category is None}
    return replace(
        row, traits=[replace(each, usual=medians.get(each.column, each.usual)) for each in row.traits]
    )
