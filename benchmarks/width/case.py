"""One row of the width table. Each other module of this package lists its own in `CASES`."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple


class Case(NamedTuple):
    name: str
    #: A small, a usual and a ten-times size.
    sizes: tuple[int, int, int]
    #: Builds the input, untimed, from a size and an empty folder.
    make: Callable[[int, Path], Any]
    #: Both take that input, and are called several times. A float that they return is a cost, such as SSE.
    ours: Callable[[Any], Any]
    peer: Callable[[Any], Any]
    peer_name: str = "scikit-learn"
    unit: str = "rows"


def python(*arguments):
    """Run a new interpreter, so that a command and its baseline script both pay for their imports."""
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)


def command(*arguments):
    python("-m", "kentroid", *arguments)
