"""Keep the most unusual rows of a pass."""

import numpy as np

from kentroid.jobs.common.assignment import Assignment


class Ranking:
    """The rows with anomaly scores above `least`, highest first, and of those at most `most`."""

    def __init__(self, most: int | None, least: float = -np.inf) -> None:
        self._most, self._least = most, least
        self._parts = [(np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0))]

    def add(self, first_row: int, assignment: Assignment) -> None:
        chosen = np.flatnonzero(assignment.anomaly_score > self._least)
        self._parts.append((first_row + chosen, assignment.cluster[chosen], assignment.anomaly_score[chosen]))
        if self._most:
            _, _, scores = self.ranked()
            if len(scores) == self._most:
                self._least = scores[-1]

    def ranked(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Their indices, clusters and scores."""
        rows, clusters, scores = map(np.concatenate, zip(*self._parts, strict=True))
        order = np.argsort(-scores, kind="stable")[: self._most]
        self._parts = [(rows[order], clusters[order], scores[order])]
        return self._parts[0]

    @property
    def rows(self) -> np.ndarray:
        return self.ranked()[0]
