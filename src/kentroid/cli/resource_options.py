"""The flags for data that is larger than memory or than one machine."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from kentroid.backends.blocks.budget import Budget, as_bytes
from kentroid.backends.blocks.resources import Resources
from kentroid.cli.estimator_options import POSITIVE

Command = Callable[..., Any]


def memory_option(command: Command) -> Command:
    """Add --memory, and pass the command one argument, `resources`."""

    @click.option(
        "--memory",
        type=as_bytes,
        metavar="SIZE",
        help="Most memory to use, such as 1GB; larger data is streamed, and too little is refused.  "
        "[default: half of what there is]",
    )
    @wraps(command)
    def run(memory: int | None, resume: bool = False, scheduler: str | None = None, **others: Any) -> Any:
        return command(resources=Resources(Budget(memory), resume, scheduler), **others)

    return run


def resource_options(command: Command) -> Command:
    """Add --resume and --scheduler as well."""
    resume = click.option(
        "--resume",
        is_flag=True,
        help="Continue a streamed fit into the same --out folder that was cut short.",
    )
    scheduler = click.option(
        "--scheduler", metavar="ADDRESS", help="Fit on the Dask cluster at this address."
    )
    return resume(scheduler(memory_option(command)))


threads_option = click.option(
    "--threads", type=POSITIVE, metavar="N", help="Threads to use; the result is the same for any."
)
