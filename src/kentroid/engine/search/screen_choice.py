"""The choice between the byte screen and the float screen.

Bytes are several times quicker to score, but they cost a pass to make, and their wider bounds leave more rows
to exact distances. So they are taken where the work ahead seems to repay that pass, and given up if the
counts of distances then show that floats would have been quicker.
"""

from collections.abc import Iterator

import numpy as np

from kentroid.engine.matrix import Matrix
from kentroid.engine.search.screens import FLOATS_PER_CYCLE, ScreenedRows
from kentroid.engine.trace import Work, count_work, note_path
from kentroid.kernels.arrays import Array, pieces
from kentroid.kernels.jit.target import BYTE_PRODUCT
from kentroid.kernels.rows import BLOCK

#: Bytes pay from this many columns; past the upper limit their 32-bit sums could overflow.
BYTE_COLUMNS = range(48, 1 << 16)
#: The scores of a row that repay rounding it to bytes.
FEWEST_SCORES = 64
#: Blocks after which it is clear whether bytes can tell the centres apart.
TRIAL_BLOCKS = 4


def bytes_suit(matrix: Matrix) -> bool:
    """Whether bytes can be the quicker screen for such rows, given enough work."""
    return BYTE_PRODUCT is not None and not matrix.is_sparse and matrix.width in BYTE_COLUMNS


def bytes_pay(matrix: Matrix, scores_per_row: float) -> bool:
    """Whether rounding the rows to bytes is likely to earn its cost back."""
    return bytes_suit(matrix) and scores_per_row >= FEWEST_SCORES and matrix.count >= BLOCK


def _bytes_lost(rows: ScreenedRows, work: Work) -> bool:
    """Whether floats would have been quicker than this much work on these rows."""
    if not rows.in_bytes:
        return False
    matrix = rows.matrix
    return work.exact * matrix.row_cycles > 1.5 * work.screened * matrix.width / FLOATS_PER_CYCLE


class SharedScreen:
    """The one screen that all work on a matrix shares. Bytes, once given up, are not made again."""

    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix
        self._rows: ScreenedRows | None = None
        self._gave_up_bytes = False

    def prefers_bytes(self, scores_per_row: float) -> bool:
        return not self._gave_up_bytes and bytes_pay(self._matrix, scores_per_row)

    def for_work(self, scores_per_row: float) -> ScreenedRows:
        """The quickest screen for about this much work."""
        in_bytes = self.prefers_bytes(scores_per_row)
        if self._rows is None or (in_bytes and not self._rows.in_bytes):
            self._rows = ScreenedRows(self._matrix, in_bytes)
        return self._rows

    def give_up_bytes(self) -> ScreenedRows:
        note_path("bytes given up")
        self._gave_up_bytes = True
        self._rows = None  # frees the bytes first
        return self.for_work(0)

    def for_seeding(self, n_candidates: int) -> ScreenedRows:
        # Bytes cost exact distances for each row that a seed improves, so they pay later than in Lloyd.
        return self.for_work(n_candidates / 4 if self._matrix.width >= 128 else 0)

    def for_next_pool(self, rows: ScreenedRows, last_pool: Work, n_seeds: int) -> ScreenedRows:
        """The screen with which a seeding goes on, after using `rows` for its last pool of candidates."""
        # The first seeds improve many rows, whatever the screen.
        if n_seeds > 32 and _bytes_lost(rows, last_pool):
            return self.give_up_bytes()
        return rows

    def for_proposals(self, scores_per_row: float, mean_cost: float) -> ScreenedRows:
        """No exact distance follows a proposal, so bytes must not blur distances of the usual size."""
        rows = self.for_work(scores_per_row)
        if rows.in_bytes and np.median(rows.screen.radii[: self._matrix.count : 16]) > 0.15 * mean_cost**0.5:
            return self.give_up_bytes()
        return rows


class LloydScreen:
    """The screen of a search that makes pass after pass. Its `rows` change as bytes are tried and dropped.

    The first centres are often rows, which bytes tell apart far worse than they do means. So with
    `second_chance`, bytes that lose are tried again in the next pass before they are given up.
    """

    def __init__(self, shared: SharedScreen, scores_per_row: float, second_chance: bool) -> None:
        self.rows = shared.for_work(scores_per_row)
        self._shared = shared
        self._second_chance = second_chance
        #: Bytes that the next pass is to try.
        self._to_try = self.rows if self.rows.in_bytes else None

    def start_pass(self) -> int:
        """How many blocks to label and `review` before the rest. It is 0 unless bytes are on trial."""
        if self._to_try is None:
            return 0
        self.rows, self._to_try = self._to_try, None
        return TRIAL_BLOCKS

    def review(self, work: Work) -> None:
        """Change to floats if the work on some blocks shows them to be quicker."""
        if not _bytes_lost(self.rows, work):
            return
        if self._second_chance:
            self._second_chance = False
            self._to_try = self.rows
            self.rows = ScreenedRows(self.rows.matrix)
        else:
            self.rows = self._shared.give_up_bytes()


def screens_for_one_pass(
    matrix: Matrix, centers: Array, block_size: int, counters: Array
) -> Iterator[tuple[ScreenedRows, range]]:
    """Runs of blocks, each with a staged screen. The caller labels one, with `counters`, before the next."""
    blocks = range(pieces(matrix.count, block_size))
    staged = matrix.team.size * block_size
    if bytes_pay(matrix, len(centers)):
        in_bytes = ScreenedRows(matrix, in_bytes=True, staged=staged)
        yield in_bytes, blocks[:TRIAL_BLOCKS]
        blocks = blocks[TRIAL_BLOCKS:]
        if not blocks:
            return
        if not _bytes_lost(in_bytes, count_work(counters)):
            yield in_bytes, blocks
            return
    yield ScreenedRows(matrix, staged=staged, near=centers[0]), blocks
