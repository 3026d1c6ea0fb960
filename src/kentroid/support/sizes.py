"""The sizes of blocks, batches and samples that a test may shrink, so that few rows take the path of many.

Code reads `SIZES.block_rows` at each use, and never keeps a copy in a constant of its own.

    with resized(block_rows=400):
        KMeans(8).fit(kentroid.open("rows.npy"))
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(slots=True)
class Sizes:
    #: The most in a block of a .npy file, which stays in the cache between being read and being worked on.
    block_bytes: int = 1 << 23
    block_rows: int = 1 << 18
    #: What a memory limit allows for a table's batch or a file's block, with all that a thread makes of it.
    batch_bytes: int = 50_000_000
    #: A summary of streamed rows has so many rows for each centre and no fewer in all, if memory allows.
    summary_rows_per_center: int = 512
    summary_rows: int = 1 << 16
    #: Values in a matrix of distances, or in a dense copy of sparse rows, held at a time.
    chunk_values: int = 1 << 22
    #: The rows of one task of a dense product.
    product_rows: int = 4096

    #: How often a Dask cluster that has not answered is asked whether it still has workers.
    dask_poll_seconds: float = 5.0
    #: The values in a block on a GPU, and the most that the bit masks of candidate centres may take there.
    gpu_block_values: int = 1 << 28
    gpu_mask_bytes: int = 1 << 29
    #: The rows that one GPU program adds up.
    gpu_sum_rows: int = 512

    #: A table is read so many bytes at a time, and held in grids of so many cells.
    table_piece_bytes: int = 4 << 20
    table_grid_cells: int = 1 << 20
    #: The most rows that a table's preparation is learnt from.
    table_sample_rows: int = 50_000

    #: Pixels in a band, the unit of work that would otherwise need a copy of the whole picture.
    band_pixels: int = 1 << 19
    #: A picture's colours are pooled by their high bits if there are more than this.
    unpooled_colors: int = 1 << 19
    #: A batch of users is scored on this many items more than its lists and longest history need.
    spare_items: int = 1500


SIZES = Sizes()


@contextmanager
def resized(**changes: float) -> Iterator[None]:
    """Use other sizes for a while, on every thread of this process. An unknown name is an AttributeError."""
    before = {name: getattr(SIZES, name) for name in changes}
    try:
        for name, value in changes.items():
            setattr(SIZES, name, value)
        yield
    finally:
        for name, value in before.items():
            setattr(SIZES, name, value)
