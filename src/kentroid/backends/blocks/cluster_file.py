"""A .npy file, clustered by the workers of a Dask cluster."""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import dask
import dask.array as da
from distributed import Client, KilledWorker
from distributed.client import ClosedClientError

from kentroid import __version__
from kentroid.backends.blocks.cluster_watch import ClusterLost, ClusterWatch
from kentroid.backends.blocks.dask_rows import DaskBlocks
from kentroid.backends.blocks.files import StreamedFile
from kentroid.backends.blocks.passes import as_floats
from kentroid.backends.blocks.per_block import PerBlock
from kentroid.backends.blocks.source import BlockSource
from kentroid.engine.trace import note_path
from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.team import Team
from kentroid.storage.npy import NpyFile
from kentroid.support.errors import InputError

#: Chunks are as many as this, so that every worker gets some, within these sizes.
CHUNKS, SMALLEST_CHUNK_BYTES, LARGEST_CHUNK_BYTES = 32, 1 << 22, 1 << 26
SECONDS_TO_CONNECT, SECONDS_WITHOUT_WORKERS, SECONDS_TO_CLOSE = 10, 60, 2


def _read(file: NpyFile, first: int, end: int, dtype: Any) -> Array:
    return as_floats(file.read(first, end), dtype)


def _can_read(file: NpyFile) -> bool:
    try:
        file.read(0, 1)  # this checks the file's size and time, too
    except (OSError, InputError):
        return False
    return True


@contextmanager
def connected(address: str) -> Iterator[ClusterWatch]:
    def version() -> str | None:  # sent as code, to workers that may lack this module
        from importlib import import_module, util

        return import_module("kentroid").__version__ if util.find_spec("kentroid") else None

    # It logs a traceback for each error that it raises.
    logging.getLogger("distributed.client").disabled = True
    try:
        client = Client(address, timeout=SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    try:
        cluster = ClusterWatch(client, SECONDS_WITHOUT_WORKERS)
        # An adaptive cluster starts a worker only for a task, and keeps it for as long as the result.
        first_task = client.submit(int, pure=False)
        cluster.result(first_task.result)
        for worker, found in cluster.result(client.run, version).items():
            if found != __version__:
                has = f"kentroid {found}" if found else "no kentroid"
                raise InputError(f"The Dask worker {worker} has {has}. Install kentroid {__version__} there.")
        yield cluster
    except (CancelledError, ClosedClientError, KilledWorker, OSError) as error:
        if getattr(error, "errno", None) and not isinstance(error, ConnectionError):
            raise  # of a file: Dask's own have no number
        raise InputError(f"{_cause(error, address)} Run the command again with --resume.") from error
    finally:
        with suppress(OSError):  # a scheduler that does not answer
            client.close(SECONDS_TO_CLOSE)


def _cause(error: BaseException, address: str) -> str:
    if isinstance(error, ClusterLost):
        return str(error)
    cause = "Its workers keep dying" if isinstance(error, KilledWorker) else "It lost the rows or shut down"
    return f"The Dask cluster at {address} could not finish. {cause}; see its logs."


class _FetchedBlocks(DaskBlocks):
    """Hands over arrays that outlast the connection."""

    file: StreamedFile

    def take(self, rows: Array) -> Array:
        return self.file.take(rows)

    def collect(self, value: PerBlock, dtype: Any) -> Any:
        out = self.file.new_array((self.count,), dtype)
        first = 0
        for chunk in super().collect(value, dtype).persist().to_delayed(optimize_graph=False):
            values = self._wait_for(chunk.compute, optimize_graph=False)
            out[first : first + len(values)] = values
            first += len(values)
        return out


class ClusterFile(StreamedFile):
    """Workers read the file themselves if all of them see it, and otherwise are sent its blocks."""

    cluster: ClusterWatch

    @cached_property
    def _blocks(self) -> DaskBlocks:
        count, width = self.shape
        client, wait_for = self.cluster.client, self.cluster.result
        shared = all(wait_for(client.run, _can_read, self.file).values())
        note_path("workers read" if shared else "blocks sent")
        row_bytes = width * self.dtype.itemsize
        chunk_bytes = min(max(count * row_bytes // CHUNKS, SMALLEST_CHUNK_BYTES), LARGEST_CHUNK_BYTES)
        size = chunk_bytes // row_bytes + 1
        if not shared:  # each chunk passes through this process
            size = self.budget.batch_rows(size, width)
        chunks = []
        for first in range(0, count, size):
            self.watch("loading", first / count)
            end = min(first + size, count)
            span = self.file, first, end, self.dtype
            if shared:
                chunk = dask.delayed(_read)(*span)
            else:
                (chunk,) = wait_for(client.scatter, [_read(*span)], hash=False)
            chunks.append(da.from_delayed(chunk, (end - first, width), self.dtype))
        blocks = _FetchedBlocks(da.concatenate(chunks), self.watch, self.cluster)
        blocks.file = self
        return blocks

    prepare = BlockSource.prepare  # however few the rows

    def blocks(self, team: Team) -> DaskBlocks:
        return self._blocks
