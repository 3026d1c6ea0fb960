"""Write a picture to a file, whole or not at all."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kentroid.storage.atomic import is_input, replacing
from kentroid.support.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".webp")
DOTS_PER_INCH = 150
#: With no date, and no random names for its parts, one picture always has the same bytes.
UNDATED = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}


def check_target(path: str | Path, inputs: Sequence[Path] = (), force: bool = False) -> None:
    """Refuse a place that cannot or must not take a plot, before any long computation."""
    path = Path(path)
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"The name of the plot {path} must end in one of {', '.join(SUFFIXES)}.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the plot another name.")
    if is_input(path, inputs):
        raise InputError(f"{path} is an input and would be overwritten. Give the plot another name.")
    if os.path.lexists(path) and not force:
        raise InputError(f"{path} already exists. Replace it with --force, or give the plot another name.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write the plot {path}: {folder} is not a folder that may be written to.")


def save(picture: Axes | Figure, path: str | Path) -> None:
    """Write the whole figure in the format that the name ends in, replacing any file there."""
    from matplotlib import rc_context

    check_target(path, force=True)
    figure: Any = picture.figure
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft, rc_context({"svg.hashsalt": "kentroid"}):
        metadata = UNDATED.get(draft.suffix.lower())
        figure.savefig(draft, dpi=DOTS_PER_INCH, bbox_inches="tight", metadata=metadata)
