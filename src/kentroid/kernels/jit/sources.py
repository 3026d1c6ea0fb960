"""Whether the source files on disk are still those that this process imported.

Modules are imported, and kernels compiled, when first needed. An upgrade may have replaced the files by then,
which leaves the process with the old code, or with some of each.
"""

import hashlib
import os
import sys
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from kentroid import kernels

#: Any kernel may use any code in this folder and its subfolders, so they count as one.
KERNELS = os.path.dirname(kernels.__file__)

#: For each source file of a folder, what changes when it is written or replaced.
Marks = dict[str, tuple[int, ...]]
_first_seen: dict[str, Marks] = {}


class ChangedError(OSError):
    """The files no longer tell what code is running."""


def watch(folder: str) -> None:
    """Note the state of a folder's sources, before any of them is imported."""
    if folder not in _first_seen:
        _first_seen[folder] = _marks(folder)


def watch_package() -> None:
    for folder in _tree(os.path.dirname(KERNELS)):
        watch(folder)


def home_of(function: Callable[..., Any]) -> str:
    """The folder that defines a kernel. It may lie outside KERNELS, and the kernel may use what is in it."""
    return os.path.dirname(getattr(sys.modules[function.__module__], "__file__", None) or "")


def digest(folder: str) -> str:
    """Of the sources that this process has imported from a watched folder, or would import now."""
    _require_unchanged(folder)
    return _digest(folder)


@cache
def _digest(folder: str) -> str:
    contents = hashlib.sha256()
    for path in sorted(_first_seen[folder]):
        with open(path, "rb") as file:
            contents.update(file.read())
    _require_unchanged(folder)  # while they were being read
    return contents.hexdigest()


def _require_unchanged(folder: str) -> None:
    if not _first_seen[folder] or _marks(folder) != _first_seen[folder]:
        raise ChangedError(folder)


def _tree(root: str) -> Iterator[str]:
    for folder, inner, _ in os.walk(root):
        inner[:] = set(inner) - {"__pycache__"}
        yield folder


def _marks(folder: str) -> Marks:
    found: dict[str, os.stat_result] = {}
    try:
        for part in _tree(folder) if folder == KERNELS else [folder]:
            with os.scandir(part) as entries:
                found |= {entry.path: entry.stat() for entry in entries if entry.name.endswith(".py")}
    except OSError:  # in a zip file, or in the middle of an upgrade
        return {}
    return {path: (s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in found.items()}
