"""What a streamed file and Dask rows share: checking and preparing the rows, and using a fitted model."""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from kentroid.engine.data.matrix import LARGEST, Matrix, safe_exponent
from kentroid.engine.data.units import Units
from kentroid.engine.metrics.base import Geometry
from kentroid.engine.metrics.euclidean import Euclidean
from kentroid.engine.problem import BaseProblem
from kentroid.engine.source import Source
from kentroid.engine.validation import require_enough_rows
from kentroid.kernels.jit import Array
from kentroid.kernels.team import Team
from kentroid.models.model_file import PathLike
from kentroid.sources import passes
from kentroid.sources.block_problem import BlockProblem
from kentroid.sources.blocks import SPAN, Blocks, PerBlock
from kentroid.sources.checkpoint import Checkpoint, stored_seed
from kentroid.sources.memory import FEWEST_SAMPLE_ROWS, Budget
from kentroid.support.errors import InputError


class BlockSource(Source):
    #: What messages call the rows.
    name = "X"
    #: For this process.
    budget: Budget
    checkpoint: PathLike | None = None
    #: How to have these rows fitted in memory instead.
    advice = ""

    @abstractmethod
    def blocks(self, team: Team) -> Blocks:
        """Ready for passes. From here on, `shape` is known."""

    @abstractmethod
    def apply(
        self, function: Callable[[Matrix], Array], team: Team, dtype: Any = np.float64, columns: int = 0
    ) -> Any:
        """What a function gives for each row: one number, or else `columns` of them."""

    def default_seed(self) -> int | None:
        return None if self.checkpoint is None else stored_seed(self.checkpoint)

    def affordable(self, rows: int) -> int:
        self.budget.admit(self.name, sample_rows=FEWEST_SAMPLE_ROWS)
        return self.budget.sample_rows(rows, self.shape[1])

    def _admit(self, k: int) -> None:
        self.budget.admit(self.name, features=self.shape[1], k=k)

    def _weights(self, blocks: Blocks, given: Any) -> PerBlock | None:
        if given is None:
            return None
        return PerBlock(passes.checked_weights, blocks.weights(given), SPAN)

    def pose(
        self, weights: Any, k: int, metric: Geometry, trim: float, reach: float, team: Team
    ) -> tuple[BaseProblem, Units]:
        if trim or not isinstance(metric.inner, Euclidean):
            raise InputError(
                f"{'Trimming' if trim else 'This metric'} needs all rows in memory at once. Streamed and "
                f"Dask fits take the Euclidean or the cosine metric, untrimmed.{self.advice}"
            )
        blocks = self.blocks(team)
        require_enough_rows(self.shape[0], k)
        self._admit(k)
        weights = given = self._weights(blocks, weights)
        arguments = blocks.rows, weights, SPAN, self.name, metric.unit, self.checkpoint is not None
        found = passes.Survey(*blocks.reduce(PerBlock(passes.survey, *arguments), passes.join, "checking"))
        peak, heaviest, left_out = float(found.peaks.max()), found.heaviest.max(), float(found.left_out.sum())
        if not heaviest:
            raise InputError(
                "Every row of positive weight is all zeros, so cosine distance finds no direction."
                if left_out
                else "sample_weight is zero for every row; at least one weight must be non-zero."
            )
        if max(peak, reach) > LARGEST and not metric.unit:
            raise InputError(
                f"{'init' if reach > peak else self.name} has a value of size {max(peak, reach):g}, and "
                f"the limit outside memory is {LARGEST:.1g}. If it stands for a missing value, fill it in "
                "or drop the row."
            )
        exponent = 0 if metric.unit else safe_exponent(max(peak, reach))
        weight_exponent, rows = 1 - math.frexp(heaviest)[1], blocks.rows
        if metric.unit or exponent:
            rows = PerBlock(passes.prepared_rows, rows, metric.unit, exponent)
        if weights or left_out:
            weights = PerBlock(
                passes.prepared_weights, weights, blocks.rows if left_out else None, weight_exponent
            )
        reduce = blocks.reduce
        if self.checkpoint is not None:
            identity = self.shape, str(self.dtype), found.checksums
            reduce = Checkpoint(self.checkpoint, blocks, identity, [blocks.rows, given]).reduce
        problem = BlockProblem(
            blocks=blocks,
            reduce=reduce,
            name=self.name,
            count=self.shape[0],
            width=self.shape[1],
            dtype=self.dtype,
            metric=metric,
            team=team,
            peak=1 if metric.unit else math.ldexp(peak, exponent),
            given_weights=given,
            rows=rows,
            weights=weights,
            prepare=partial(passes.prepared_rows, unit=metric.unit, exponent=exponent),
            admit_rows=partial(self.budget.admit_rows, self.name),
            room=self.budget.summary_bytes,
        )
        return problem, Units(exponent, metric.cost_exponent(exponent) + weight_exponent, left_out)

    def labels(self, metric: Geometry, centers: Array, team: Team) -> Any:
        self._admit(len(centers))
        return self.apply(partial(metric.labels, centers=centers), team, np.int32)

    def distances(self, metric: Geometry, centers: Array, team: Team) -> Any:
        self._admit(len(centers))
        dtype = np.result_type(self.dtype, centers.dtype)
        return self.apply(partial(metric.distances, centers=centers), team, dtype, len(centers))

    def cost(self, metric: Geometry, centers: Array, weights: Any, team: Team) -> float:
        self._admit(len(centers))
        blocks = self.blocks(team)
        arguments = blocks.rows, self._weights(blocks, weights), SPAN, self.name, metric, centers
        return float(blocks.reduce(PerBlock(passes.total_cost, *arguments), passes.add, "measuring")[0])
