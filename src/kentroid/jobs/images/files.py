"""Read picture files, with an error that says why one cannot be."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from PIL import Image, UnidentifiedImageError

from kentroid.support.errors import InputError

MOST_PIXELS = 300_000_000
#: Pillow hands these to other programs to draw.
DRAWINGS = ("EPS", "WMF")


class SkipReason(NamedTuple):
    #: "format", "size", "damaged" or "access": what a report says in its own language.
    kind: str
    reason: str


class Unreadable(InputError):
    def __init__(self, path: Path, kind: str, reason: str) -> None:
        super().__init__(f"Cannot read {path}: {reason}.")
        self.problem = SkipReason(kind, reason)


@contextmanager
def own_size_limit() -> Iterator[None]:
    """Replace Pillow's limit, which phones have outgrown. It is the whole process's, so only commands may."""
    before, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MOST_PIXELS // 2  # it refuses twice this
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            yield
    finally:
        Image.MAX_IMAGE_PIXELS = before


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    """Pillow decodes late, so the errors of the whole block are put down to the file."""
    try:
        with Image.open(path) as image:
            if image.format in DRAWINGS:
                raise UnidentifiedImageError
            yield image
    except UnidentifiedImageError as error:
        reason = "it is not a picture in a known format, such as JPEG, PNG or TIFF"
        raise Unreadable(path, "format", reason) from error
    except Image.DecompressionBombError as error:
        raise Unreadable(path, "size", f"it has more than {MOST_PIXELS:,} pixels") from error
    except InputError as error:
        raise Unreadable(path, "format", str(error).rstrip(".")) from error
    except MemoryError:
        raise
    except Exception as error:  # each decoder has its own
        if isinstance(error, OSError) and error.strerror:
            raise Unreadable(path, "access", error.strerror) from error
        raise Unreadable(path, "damaged", f"it is damaged ({error})") from error
