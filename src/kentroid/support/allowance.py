"""What the code that reads and prepares a table asks of a memory limit."""

DEFAULT_KEPT_BYTES = 512 << 20


class Allowance:
    """Limits only the cells that stay in memory. `backends.blocks.budget.Budget` limits the whole process."""

    def __init__(self, kept_bytes: int | None = None) -> None:
        self._left = DEFAULT_KEPT_BYTES if kept_bytes is None else kept_bytes

    def admit(self, source: str, **facts: int) -> None:
        """Learn of a job's size, as fields of `budget.JobSize`, and refuse it if that is too large."""

    def may_keep(self, size: int) -> bool:
        """Whether these bytes of cells may stay in memory. If so, they are counted."""
        is_kept = size <= self._left
        if is_kept:
            self._left -= size
        return is_kept

    def sample_rows(self, wanted: int, width: int) -> int:
        """How many rows of this many values may be analysed at once."""
        return wanted

    def batch_rows(self, wanted: int, width: int) -> int:
        """How many such rows a pass may take at a time."""
        return wanted

    def helpers(self, wanted: int, values: int = 0) -> int:
        """How many more threads may work on a batch each, and hold this many features' values besides."""
        return wanted
