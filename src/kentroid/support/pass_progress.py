"""The progress bar of one pass over a large file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def pass_progress(title: str, shown: object) -> Iterator[Callable[[int, int], None]]:
    """Yield a function that takes how much is done, and how much there is."""
    if not shown:
        yield lambda done, total: None
        return
    from rich import progress as bars
    from rich.console import Console

    columns = bars.TextColumn(title), bars.BarColumn(), bars.TimeRemainingColumn(), bars.TextColumn("left")
    with bars.Progress(
        *columns, console=Console(stderr=True), redirect_stdout=False, transient=True
    ) as display:
        task = display.add_task(title, total=None)
        yield lambda done, total: display.update(task, completed=done, total=total)
