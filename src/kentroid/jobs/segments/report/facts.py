"""What the report on a table is made from: plain values, of a size that does not grow with the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from kentroid.jobs.common.assignment import Trait

Kind = Literal["number", "category", "date", "ignored"]


@dataclass(frozen=True)
class ColumnFacts:
    name: str
    kind: Kind
    #: What was done and why, as sentences in the report's language.
    notes: Sequence[str]
    missing: int = 0
    #: The sign that its numbers carry, such as $ or %. The value of 12% is 0.12.
    unit: str = ""


@dataclass(frozen=True)
class Row:
    #: Counted from 1, below the header.
    number: int
    #: As typed, one for each column.
    cells: Sequence[str]
    cluster: int
    anomaly_score: float = 0.0
    is_anomaly: bool = False
    #: The columns that set an unusual row apart, strongest first.
    traits: Sequence[Trait] = ()


@dataclass(frozen=True)
class Segment:
    cluster: int
    size: int
    #: The same columns and categories, in the same order, for every segment.
    traits: Sequence[Trait]
    typical: Sequence[Row]
    #: Mean Jaccard agreement across resamples, if measured.
    stability: float | None = None


@dataclass(frozen=True)
class MapSample:
    """A few thousand prepared rows for the map: a uniform draw, plus the unusual rows listed."""

    features: np.ndarray
    labels: np.ndarray
    is_anomaly: np.ndarray


@dataclass(frozen=True)
class TableFacts:
    source: str
    command: str
    #: All rows; of them, those with no usable value, and the anomalies.
    rows: int
    unusable: int
    anomalies: int
    columns: Sequence[ColumnFacts]
    segments: Sequence[Segment]
    #: The highest anomaly scores, highest first.
    unusual: Sequence[Row]
    sample: MapSample
    #: The mean silhouette, which may be a sample's. None with one segment.
    silhouette: float | None
    #: What `choose_k` returned. If k was given, its judgement of that k alone, or None.
    choice: Any = None
    #: How the file was read and anything else done to the whole table, as sentences in the report's language.
    notes: Sequence[str] = ()
    k_given: bool = False
