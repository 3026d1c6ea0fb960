"""How much memory a job may take.

A process holds the program, a record of each of a table's columns, and the step at hand. Every step cuts its
samples, batches and threads to the room that is left, so a job needs what its largest step takes at its
smallest. That is `JobSize.needed`, and a limit below it is refused.
"""

import ctypes
import math
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path

from kentroid.support.allowance import Allowance
from kentroid.support.errors import InputError
from kentroid.support.sizes import SIZES

MB = 1_000_000
#: The share of the machine's or the container's memory that is used unless the user says otherwise.
DEFAULT_SHARE = 0.5
#: Python, the libraries and kernels that were just compiled; and the part that comes after a file is read.
PROGRAM_BYTES, LATE_PROGRAM_BYTES = 470 * MB, 170 * MB
#: What is known of a table's column, in the reader, the model and the report.
COLUMN_BYTES = 20_000
#: Choosing k and judging it hold about ten float64 copies of a sample. Its text takes as much for 16 bytes.
VALUE_BYTES, TEXT_BYTES_PER_VALUE = 80, 16
FEWEST_SAMPLE_ROWS = 80
#: A centre takes as much as this many rows of a sample, and more where the report has a card for it.
ROWS_PER_CENTER, ROWS_PER_SEGMENT = 3, 6
#: A fit in memory takes about this many times its rows' size, and this much more for each row.
FIT_COPIES, FIT_BYTES_PER_ROW = 3, 150
#: A thread of a streamed fit holds this many float64 copies of the centres.
CENTERS_PER_THREAD = 10
LEAST_BYTES = MB
#: glibc's number for the `mallopt` setting that limits its arenas.
M_ARENA_MAX = -8
CONTAINER_LIMITS = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")
_AMOUNT = re.compile(r"(\d{1,20}(?:\.\d*)?|\.\d+) *(?:([kmgt])(i?))?b?")
_POWERS = {None: 0, "k": 1, "m": 2, "g": 3, "t": 4}


def machine_memory() -> int:
    import psutil

    limits = [int(psutil.virtual_memory().total)]
    for path in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # there is no container, or it says "max"
            limits.append(int(path.read_text()))
    return min(limits)


def as_bytes(memory: int | str | None) -> int:
    """A number of bytes, a size such as "1GB" or "512 MiB", or None for the default."""
    if memory is None:
        return int(DEFAULT_SHARE * machine_memory())
    found = _AMOUNT.fullmatch(str(memory).strip().lower()) if isinstance(memory, str | Integral) else None
    if not found:
        raise InputError(f"{memory!r} is not an amount of memory, such as 1GB or 500MB.")
    number, prefix, binary = found.groups()
    base = 1024 if binary else 1000
    size = int(float(number) * base ** _POWERS[prefix])
    if size < LEAST_BYTES:
        raise InputError(f"{memory!r} is under 1MB of memory. Give a unit, as in 1GB or 500MB.")
    return size


def _tell_glibc(function: str, *arguments: int) -> None:
    """Its allocator keeps freed memory resident, which a limit cannot afford."""
    if sys.platform == "linux":
        with suppress(AttributeError):  # the C library is another
            getattr(ctypes.CDLL(None), function)(*arguments)


@dataclass(frozen=True)
class JobSize:
    """What is known of a job's size so far."""

    #: Of a table: its columns, the text of an average row, and what the reader of its format holds at once.
    columns: int = 0
    row_bytes: int = 0
    reader_bytes: int = 0
    features: int = 0
    k: int = 0
    #: The smallest sample that will do, if one is analysed.
    sample_rows: int = 0

    @property
    def fixed(self) -> int:
        return PROGRAM_BYTES + COLUMN_BYTES * self.columns

    @property
    def fewest_rows(self) -> int:
        return max(1, self.sample_rows, ROWS_PER_CENTER * self.k)

    def sampled_row_bytes(self, width: int) -> int:
        return VALUE_BYTES * max(width, self.row_bytes // TEXT_BYTES_PER_VALUE)

    @property
    def needed(self) -> int:
        reading = self.reader_bytes - LATE_PROGRAM_BYTES
        batches = 2 * SIZES.batch_bytes
        sample = self.fewest_rows * self.sampled_row_bytes(self.features)
        return self.fixed + max(reading, batches, sample)

    def __str__(self) -> str:
        counts = {"columns": self.columns, "features": self.features, "clusters": self.k}
        return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count > 1)


class Budget(Allowance):
    """The limit of one job, and how much of it is spoken for."""

    def __init__(self, memory: int | str | None = None, spelling: str = "--memory {}") -> None:
        """Messages put an amount in `spelling`, to show how it is given."""
        self.limit = as_bytes(memory)
        self._spelling = spelling
        # The default is only an aim: no one asked for a refusal of what the machine can do.
        self._hard_limit = max(machine_memory(), 1000 * MB) if memory is None else self.limit
        self._is_given = memory is not None
        if self._is_given:
            _tell_glibc("mallopt", M_ARENA_MAX, 1)  # or what one thread has freed is of no use to another
        self.load = JobSize()
        self._kept = 0
        self._most_features: Callable[[int], int] | None = None

    def plan_fit(self, k: int | None, most_features: Callable[[int], int] | None = None) -> None:
        """Begin a command's fit. For a table, `most_features` bounds what a number of columns turns into."""
        k = k or 0
        rows = max(FEWEST_SAMPLE_ROWS, ROWS_PER_SEGMENT * k if most_features else 0)
        self._begin(JobSize(k=k, sample_rows=rows), most_features)

    def plan_use(self, k: int, features: int) -> None:
        """Begin to apply a model."""
        self._begin(JobSize(features=features, k=k), None)

    def _begin(self, job: JobSize, most_features: Callable[[int], int] | None) -> None:
        self.load = job
        self._kept = 0
        self._most_features = most_features

    def _most_needed(self, job: JobSize) -> int:
        """What is needed whatever the columns turn out to hold."""
        if job.features or not self._most_features:
            return job.needed
        return replace(job, features=self._most_features(job.columns)).needed

    def admit(self, source: str, **facts: int) -> None:
        job = replace(self.load, **facts)
        if job.needed > self._hard_limit:
            size = f" ({job})" if str(job) else ""
            raise InputError(f"{source}{size} {self._shortfall(self._most_needed(job))}")
        self.load = job

    def require_room_for_rows(self, source: str, count: int) -> None:
        """Rows that a seeding or a mini-batch takes are only fitted, in a quarter of a sample's copies."""
        self.admit(source, sample_rows=max(self.load.sample_rows, count // 4))

    def _shortfall(self, needed: int) -> str:
        amount = f"{10 * math.ceil(needed / MB / 10)}MB"
        return (
            f"needs up to {amount} of memory, but the limit is {self.limit / MB:.0f}MB. "
            f"Run it again with {self._spelling.format(amount)} or more."
        )

    def shortfall_in_memory(self, rows: int, columns: int, itemsize: int) -> str:
        """Ends a sentence about a fit that cannot be streamed."""
        lacking = max(0, _fit_bytes(rows, columns, itemsize) - self._fitting_room)
        # Of a higher limit, a table's cells and its sample would take up to two thirds.
        factor = 3 if self.load.columns else 1
        return self._shortfall(max(self.limit, self.load.needed) + lacking * factor)

    def may_keep(self, size: int) -> bool:
        is_kept = 3 * (self._kept + size) <= self.limit - self._most_needed(self.load)
        if is_kept:
            self.hold(size)
        return is_kept

    def hold(self, size: int) -> None:
        """Count what stays in memory from here on."""
        self._kept += size

    @property
    def room(self) -> int:
        """For the step at hand."""
        return max(max(self.limit, self.load.needed) - self.load.fixed - self._kept, 0)

    @property
    def _fitting_room(self) -> int:
        return self.room - VALUE_BYTES * ROWS_PER_CENTER * self.load.k * self.load.features

    def fits(self, rows: int, columns: int, itemsize: int) -> bool:
        """Whether these rows can be fitted in memory."""
        return _fit_bytes(rows, columns, itemsize) <= self._fitting_room

    def sample_rows(self, wanted: int, width: int) -> int:
        if self._is_given:
            _tell_glibc("malloc_trim", 0)  # the last step's room is this one's now
        return min(wanted, max(self.load.fewest_rows, self.room // self.load.sampled_row_bytes(width)))

    def batch_rows(self, wanted: int, width: int) -> int:
        return max(1, min(wanted, self.room // 2 // (VALUE_BYTES * width)))

    def helpers(self, wanted: int, values: int = 0) -> int:
        # One set of helpers prepares batches while another writes them, and the caller has its own.
        return min(wanted, self.room // 4 // (SIZES.batch_bytes + 8 * values))

    def streaming_threads(self, wanted: int) -> int:
        each = SIZES.batch_bytes + CENTERS_PER_THREAD * 8 * self.load.k * self.load.features
        return max(1, min(wanted, self.room // 2 // each))

    @property
    def summary_bytes(self) -> int:
        """For the fit on a summary of streamed rows."""
        return max(0, self._fitting_room // 2)

    @property
    def per_row_bytes(self) -> int:
        """The largest array with an entry for each row that stays in memory."""
        return self.room // 12


def _fit_bytes(rows: int, columns: int, itemsize: int) -> int:
    return rows * (FIT_COPIES * columns * itemsize + FIT_BYTES_PER_ROW)
