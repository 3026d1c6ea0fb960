"""Wait for a Dask cluster, but not in silence and for ever, as Dask does once the workers are gone."""

import time
import warnings
from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread
from typing import Any, TypeVar

import dask
from dask.utils import parse_timedelta

from kentroid.support.sizes import SIZES

Result = TypeVar("Result")

#: The key in Dask's configuration that overrides how long a cluster may be gone.
SETTING = "kentroid.worker-timeout"


class ClusterLost(ConnectionError):
    """The cluster has had no worker, or no scheduler, for too long."""


class ClusterWatch:
    def __init__(self, client: Any, seconds: float, is_first_worker_awaited: bool = False) -> None:
        """With `is_first_worker_awaited`, the `seconds` start only once the cluster has had one."""
        self.client, self._address = client, client.scheduler.address
        self._seconds = parse_timedelta(dask.config.get(SETTING, seconds))
        self._is_starting = is_first_worker_awaited

    def result(self, call: Callable[..., Result], *arguments: Any, **options: Any) -> Result:
        """Of a call that blocks until the cluster has done something."""
        outcome = Future[Result]()

        def run() -> None:
            try:
                outcome.set_result(call(*arguments, **options))
            except BaseException as error:
                outcome.set_exception(error)

        # Dask's calls take no timeout, so one that is given up on must not keep the process alive.
        Thread(target=run, name="kentroid-dask", daemon=True).start()
        deadline = None
        while not wait([outcome], SIZES.dask_poll_seconds).done:
            trouble = self._trouble()
            if not trouble:
                deadline, self._is_starting = None, False
            elif deadline is None:
                deadline = time.monotonic() + self._seconds
                self._warn(trouble)
            elif time.monotonic() >= deadline and not self._is_starting:
                raise ClusterLost(f"{trouble}, and {self._seconds:g} seconds of waiting did not change that.")
        self._is_starting = False
        return outcome.result()

    def _trouble(self) -> str | None:
        try:
            if self.client.status == "running":
                workers = self.client.nthreads(callback_timeout=SIZES.dask_poll_seconds)
                return None if workers else f"The Dask cluster at {self._address} has no workers"
        except OSError:  # which a timeout is, too
            pass
        self._is_starting = False
        return f"The Dask scheduler at {self._address} does not answer"

    def _warn(self, trouble: str) -> None:
        plan = "Waiting for the first." if self._is_starting else f"Waiting {self._seconds:g} seconds more."
        # With the time in it, Python shows the warning again for another outage.
        warnings.warn(f"{trouble} ({time.strftime('%X')}). {plan}", RuntimeWarning, stacklevel=2)
