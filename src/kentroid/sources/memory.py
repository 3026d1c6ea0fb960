"""How much memory a job may take."""

import re
from contextlib import suppress
from numbers import Integral
from pathlib import Path

from kentroid.support.errors import InputError

#: The share of the machine's or the container's memory that is used unless the user says otherwise.
DEFAULT_SHARE = 0.5
#: About what Python and the libraries take before any data is read.
PROGRAM_BYTES = 400_000_000
#: What the command takes with a table's reader and the report, however little of the table it holds.
COMMAND_BYTES = 600_000_000
#: A fit in memory takes about this many times its rows' size, and this much more for each row.
FIT_COPIES, FIT_BYTES_PER_ROW = 3, 150
#: Seeding and refinement take about this much for each value of the centres.
BYTES_PER_CENTER_VALUE = 200
LEAST_BYTES = 1_000_000
CONTAINER_LIMITS = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")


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
    found = isinstance(memory, str | Integral) and re.fullmatch(
        r"(\d{1,20}(?:\.\d*)?|\.\d+) *(?:([kmgt])(i?))?b?", str(memory).strip().lower()
    )
    if not found:
        raise InputError(f"{memory!r} is not an amount of memory, such as 1GB or 500MB.")
    number, prefix, binary = found.groups()
    size = int(float(number) * (1024 if binary else 1000) ** " kmgt".index(prefix or " "))
    if size < LEAST_BYTES:
        raise InputError(f"{memory!r} is under 1MB of memory. Give a unit, as in 1GB or 500MB.")
    return size


def room_for_data(memory: int) -> int:
    """What a budget leaves beside the program. One that is too small for that still lets the job run."""
    return max(memory - PROGRAM_BYTES, memory // 8)


def require_room_for_centers(memory: int, k: int, columns: int) -> None:
    needed = PROGRAM_BYTES + BYTES_PER_CENTER_VALUE * k * columns
    if needed > max(memory, COMMAND_BYTES):
        raise InputError(
            f"{k:,} clusters of {columns:,} columns need about {needed / 1e6:,.0f}MB, but the limit is "
            f"{memory / 1e6:,.0f}MB. Allow more, or ask for fewer clusters."
        )
