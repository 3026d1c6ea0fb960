"""The progress bar of a verbose fit."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from kentroid.result import Progress

Callback = Callable[[Progress], object]


@contextmanager
def progress_bar(restarts: int, max_iter: int, callback: Callback | None) -> Iterator[Callback]:
    """Yield a callback that moves a bar on stderr and then calls the user's."""
    columns = bars.TextColumn("{task.description}"), bars.BarColumn(), bars.TimeElapsedColumn()
    with bars.Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as display:
        task = display.add_task("seeding", total=restarts * max_iter)

        def report(now: Progress) -> object:
            run = f"run {now.restart + 1} of {restarts}, " if restarts > 1 else ""
            text = f"{run}{now.phase} step {now.step}: SSE {now.sse:.6g}, {now.moved:,} rows moved"
            display.update(
                task, description=text, completed=now.restart * max_iter + min(now.step, max_iter - 1)
            )
            return callback and callback(now)

        yield report
        display.update(task, completed=restarts * max_iter)
