"""The report of `kentroid images`: a sheet of thumbnails for each cluster."""

import base64
import io
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from PIL import Image

from kentroid.report.page import Page

PAGE = Page(Path(__file__).with_suffix(".html"))
#: A sheet has up to the first many thumbnails, and fewer where the page would have more than the second.
SHEET, WHOLE_PAGE, SMALLEST_SHEET = 24, 1800, 6
MOST_SKIPPED = 200


def write_contact_sheets(
    path: Path,
    groups: list[list[str]],
    thumbnails: Callable[[list[str]], Iterable[Image.Image]],
    skipped: dict[str, str],
    **values: Any,
) -> None:
    """Each group names its pictures, from the most typical to the least. `skipped` has kinds of problem."""
    size = max(SMALLEST_SHEET, min(SHEET, WHOLE_PAGE // len(groups) // SMALLEST_SHEET * SMALLEST_SHEET))
    shown = [_spread(group, size) for group in groups]
    names = [name for sheet in shown for name in sheet]
    PAGE.write(
        path,
        sizes=[len(group) for group in groups],
        sheets=shown,
        addresses=dict(zip(names, map(_address, thumbnails(names)), strict=True)),
        skipped=list(skipped.items())[:MOST_SKIPPED],
        skipped_count=len(skipped),
        **values,
    )


def _spread(names: list[str], count: int) -> list[str]:
    """Evenly from first to last: the most typical alone would make any cluster look tight."""
    return (
        names if len(names) <= count else [names[at * (len(names) - 1) // (count - 1)] for at in range(count)]
    )


def _address(picture: Image.Image) -> str:
    picture.save(file := io.BytesIO(), "JPEG", quality=75, optimize=True)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
