"""What a streamed file and Dask rows share: checking and preparing the rows, and using a fitted model."""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from kentroid.backends.blocks import passes
from kentroid.backends.blocks.budget import FEWEST_SAMPLE_ROWS, Budget
from kentroid.backends.blocks.checkpoint import Checkpoint, stored_seed
from kentroid.backends.blocks.per_block import SPAN, Blocks, PerBlock
from kentroid.backends.blocks.problem import BlockProblem
from kentroid.engine.matrix import LARGEST, Matrix
from kentroid.engine.metrics.base import Geometry
from kentroid.engine.metrics.euclidean import Euclidean
from kentroid.engine.problem import Problem
from kentroid.engine.source import Goal, HostSource
from kentroid.engine.units import Units, WeightSurvey
from kentroid.engine.validation import Seed, require_enough_rows
from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.team import Team
from kentroid.storage.model_file import PathLike
from kentroid.support.errors import InputError


class BlockSource(HostSource):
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

    def seed(self, random_state: Seed) -> Seed:
        if random_state is None and self.checkpoint is not None:
            return stored_seed(self.checkpoint)
        return random_state

    def affordable(self, rows: int) -> int:
        self.budget.admit(self.name, sample_rows=FEWEST_SAMPLE_ROWS)
        return self.budget.sample_rows(rows, self.shape[1])

    def _require_room(self, k: int) -> None:
        self.budget.admit(self.name, features=self.shape[1], k=k)

    def _weights(self, blocks: Blocks, given: Any) -> PerBlock | None:
        if given is None:
            return None
        return PerBlock(passes.checked_weights, blocks.weights(given), SPAN)

    def prepare(self, weights: Any, goal: Goal, team: Team) -> tuple[Problem, Units]:
        metric, k, trim = goal.metric, goal.k, goal.trim
        if trim or not isinstance(metric.inner, Euclidean):
            raise InputError(
                f"{'Trimming' if trim else 'This metric'} needs all rows in memory at once. Streamed and "
                f"Dask fits take the Euclidean or the cosine metric, untrimmed.{self.advice}"
            )
        blocks = self.blocks(team)
        require_enough_rows(self.shape[0], k)
        self._require_room(k)
        weights = given = self._weights(blocks, weights)
        wants_checksum = self.checkpoint is not None
        arguments = blocks.rows, weights, SPAN, self.name, metric.unit, wants_checksum
        check = PerBlock(passes.check_block, *arguments)
        checks = passes.BlockChecks(*blocks.reduce(check, passes.join, "checking"))
        max_abs = float(checks.max_abs_values.max())
        start_max_abs = goal.start_max_abs(team)
        largest = max(max_abs, start_max_abs)
        survey = WeightSurvey(float(checks.heaviest.max()), float(checks.left_out.sum()))
        units = metric.units(largest, survey)
        if largest > LARGEST and not metric.unit:
            raise InputError(
                f"{'init' if start_max_abs > max_abs else self.name} has a value of size {largest:g}, and "
                f"the limit outside memory is {LARGEST:.1g}. If it stands for a missing value, fill it in "
                "or drop the row."
            )
        rows, exponent = blocks.rows, units.values
        if metric.unit or exponent:
            rows = PerBlock(passes.prepared_rows, rows, metric.unit, exponent)
        if weights or survey.left_out:
            with_zeros = blocks.rows if survey.left_out else None
            weights = PerBlock(passes.prepared_weights, weights, with_zeros, units.weights)
        reduce = blocks.reduce
        if self.checkpoint is not None:
            identity = self.shape, str(self.dtype), checks.checksums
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
            max_abs=1 if metric.unit else math.ldexp(max_abs, exponent),
            given_weights=given,
            rows=rows,
            weights=weights,
            prepare=partial(passes.prepared_rows, unit=metric.unit, exponent=exponent),
            require_room_for_rows=partial(self.budget.require_room_for_rows, self.name),
            summary_bytes=self.budget.summary_bytes,
        )
        return problem, units

    def labels(self, metric: Geometry, centers: Array, team: Team) -> Any:
        self._require_room(len(centers))
        return self.apply(partial(metric.labels, centers=centers), team, np.int32)

    def distances(self, metric: Geometry, centers: Array, team: Team) -> Any:
        self._require_room(len(centers))
        dtype = np.result_type(self.dtype, centers.dtype)
        return self.apply(partial(metric.distances, centers=centers), team, dtype, len(centers))

    def cost(self, metric: Geometry, centers: Array, weights: Any, team: Team) -> float:
        self._require_room(len(centers))
        blocks = self.blocks(team)
        arguments = blocks.rows, self._weights(blocks, weights), SPAN, self.name, metric, centers
        return float(blocks.reduce(PerBlock(passes.total_cost, *arguments), passes.add, "measuring")[0])
