"""The progress bar of a verbose fit."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich import progress as bars
from rich.console import Console

from kentroid.engine.result import Progress
from kentroid.engine.source import Source

Callback = Callable[[Progress], object]

#: Until a run shows how fast it settles: its steps, and the passes over a file or a cluster that come first.
USUAL_STEPS, PASSES_BEFORE_LLOYD = 10, 14


def steps_left(costs: list[float], tol: float) -> float:
    """How many more steps lower the cost by over `tol` of itself, if its drops keep shrinking as they did."""
    if len(costs) < 3 or not 0 < costs[-2] - costs[-1] < costs[0] - costs[1]:
        return USUAL_STEPS
    first, last = costs[0] - costs[1], costs[-2] - costs[-1]
    shrinking = math.log(first / last) / (len(costs) - 2)
    return max(1, math.log(last / max(tol, 1e-9) / max(costs[-1], last)) / shrinking)


class _Forecast:
    """Counts work in passes: those of a source if it reports any, and otherwise steps."""

    def __init__(self, restarts: int, max_iter: int, tol: float) -> None:
        self._restarts, self._max_iter, self._tol = restarts, max_iter, tol
        self._began, self._costs = time.monotonic(), list[float]()
        self._passes, self._reported, self.done = 0, False, 0.0
        self._total: float = restarts * (PASSES_BEFORE_LLOYD + min(USUAL_STEPS, max_iter))

    def note_pass(self, share: float) -> None:
        self._reported, self.done = True, self._passes + share
        self._passes += share == 1

    def note_step(self, now: Progress) -> None:
        self._costs = [*self._costs[-7:], now.sse] if now.step > 1 else [now.sse]
        self.done += not self._reported
        left = min(steps_left(self._costs, self._tol), self._max_iter - now.step)
        self._total = (self.done + left + 1) * self._restarts / (now.restart + 1)

    @property
    def total(self) -> float:
        return max(self._total, self.done + 1)

    def __str__(self) -> str:
        seconds = (time.monotonic() - self._began) * (self.total / self.done - 1) if self.done > 0.02 else 0
        return f"about {timedelta(seconds=math.ceil(seconds))} left" if seconds else ""


@contextmanager
def progress_bar(
    restarts: int, max_iter: int, tol: float, callback: Callback | None, source: Source | None = None
) -> Iterator[Callback]:
    """Yield a callback that moves a bar on stderr and then calls the user's."""
    columns = (
        bars.TextColumn("{task.description}"),
        bars.BarColumn(bar_width=20),
        bars.TextColumn("{task.fields[left]}"),
    )
    forecast, stepped = _Forecast(restarts, max_iter, tol), False
    with bars.Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as display:
        task = display.add_task("seeding", total=forecast.total, left="")

        def show(text: str | None) -> None:
            display.update(
                task, description=text, completed=forecast.done, total=forecast.total, left=forecast
            )

        def watch(title: str, share: float) -> None:
            forecast.note_pass(share)
            show(None if stepped else f"{title}, {share:.0%} of the pass")

        def report(now: Progress) -> object:
            nonlocal stepped
            stepped = True
            forecast.note_step(now)
            run = f"run {now.restart + 1} of {restarts}, " if restarts > 1 else ""
            show(f"{run}{now.phase} step {now.step}: SSE {now.sse:.6g}, {now.moved:,} rows moved")
            return callback and callback(now)

        if source is not None:
            source.watcher = watch
        try:
            yield report
        finally:
            if source is not None:
                source.watcher = None
        display.update(task, completed=forecast.total, left="")
