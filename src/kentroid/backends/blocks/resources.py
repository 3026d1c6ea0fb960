"""How a command deals with size: its memory, its checkpoint, and the cluster that it may use."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from shutil import rmtree
from typing import TYPE_CHECKING

from kentroid.backends.blocks.budget import Budget
from kentroid.support.errors import InputError

if TYPE_CHECKING:
    from kentroid.backends.blocks.files import StreamedFile

WORKSPACE, CHECKPOINT = ".kentroid-resume", "checkpoint"


def _is_out_of_space(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@dataclass(frozen=True)
class Resources:
    budget: Budget = field(default_factory=Budget)
    resume: bool = False
    scheduler: str | None = None

    def fits(self, rows: int, columns: int, itemsize: int) -> bool:
        """Whether to fit these rows in this process's memory."""
        return self.scheduler is None and self.budget.fits(rows, columns, itemsize)

    @contextmanager
    def workspace(self, folder: Path) -> Iterator[Path]:
        """A hidden folder in `folder`. Its checkpoint stays if the job is cut short, and only then."""
        work = folder / WORKSPACE
        if not self.resume:
            rmtree(work, ignore_errors=True)
        _clear(work)
        work.mkdir(parents=True, exist_ok=True)
        try:
            yield work
        except BaseException as error:
            _clear(work)
            if _is_out_of_space(error):
                raise InputError(
                    f"Cannot write in {folder}: {os.strerror(error.errno)}. "  # type: ignore[attr-defined]
                    "Free some space, and run the command again with --resume."
                ) from error
            raise
        rmtree(work, ignore_errors=True)

    @contextmanager
    def open(self, path: Path, work: Path, name: str | None = None) -> Iterator["StreamedFile"]:
        """The rows of a .npy file, streamed or on the cluster. Messages call it by `name`."""
        from kentroid.backends.blocks.files import StreamedFile
        from kentroid.storage.npy import NpyFile

        arguments = NpyFile(path), name or str(path), self.budget, None, work, work / CHECKPOINT
        if self.scheduler is None:
            file = StreamedFile(*arguments)
            file.advice = f" This fit {self.budget.shortfall_in_memory(*file.shape, file.dtype.itemsize)}"
            yield file
            return
        try:
            from kentroid.backends.blocks.cluster_file import ClusterFile, connected
        except ImportError as error:
            raise InputError('--scheduler needs Dask: pip install "kentroid[dask]".') from error
        rows = ClusterFile(*arguments)
        with connected(self.scheduler) as rows.cluster:
            yield rows


def _clear(work: Path) -> None:
    """Delete all but the checkpoint, which is small; and the folder too if there is none."""
    for path in work.glob("*"):
        if path.name != CHECKPOINT:
            if path.is_dir():
                rmtree(path, ignore_errors=True)
            else:
                path.unlink(missing_ok=True)
    with suppress(OSError):
        work.rmdir()
