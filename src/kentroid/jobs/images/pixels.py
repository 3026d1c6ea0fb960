"""Bring any picture to one form: upright, with a word of 8-bit RGBA for each pixel."""

import io
import os
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from kentroid.support.errors import InputError
from kentroid.support.sizes import SIZES

WORD = np.dtype("<u4")
#: What Pillow reads about how the values are to be shown, besides a profile.
DISPLAY_INFO = ("dpi", "gamma", "chromaticity", "srgb")


class Picture(NamedTuple):
    pixels: NDArray[np.uint32]
    #: The part of Pillow's `info` that still holds, such as an RGB colour profile.
    info: dict[str, Any]


def bands(shape: tuple[int, ...]) -> Iterator[slice]:
    rows = max(1, SIZES.band_pixels // shape[1])
    return (slice(top, min(top + rows, shape[0])) for top in range(0, shape[0], rows))


def channels(colors: NDArray[np.uint32]) -> NDArray[np.uint8]:
    """Words as red, green, blue and alpha along a new last axis."""
    return np.ascontiguousarray(colors, WORD).view(np.uint8).reshape(*colors.shape, 4)


def as_picture(source: Any, to_srgb: bool = False) -> Picture:
    """From a Pillow image or an array. An RGB profile is kept unless `to_srgb`; any other is applied."""
    if isinstance(source, str | bytes | os.PathLike):
        raise InputError("The image must be a Pillow image or an array. Open a file with PIL.Image.open.")
    image = source if isinstance(source, Image.Image) else _from_array(np.asarray(source))
    if not image.width or not image.height:
        raise InputError(f"The image has no pixels: it is {image.width} x {image.height}.")
    image.load()
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        image = _upright(image)
    info = {name: image.info[name] for name in DISPLAY_INFO if name in image.info}
    profile, transform = image.info.get("icc_profile"), None
    # A palette is RGB, so no other kind of profile can go with it.
    if profile and profile[16:20] == b"RGB " and not to_srgb:
        info["icc_profile"] = profile
    elif profile or image.mode == "LAB":
        transform = _transform_to_srgb(image.mode, profile)
    pixels = np.empty((image.height, image.width), WORD)
    for rows in bands(pixels.shape):
        band = image.crop((0, rows.start, image.width, rows.stop))
        pixels[rows] = np.frombuffer(_as_rgba(band, transform).tobytes(), WORD).reshape(-1, image.width)
    return Picture(pixels, info)


def _upright(image: Image.Image) -> Image.Image:
    # Pillow would also rewrite the other tags, and fails on those that cameras get wrong.
    bare = image.copy()
    bare.info = {name: value for name, value in image.info.items() if "exif" not in str(name).lower()}
    bare.getexif()[ExifTags.Base.Orientation] = image.getexif()[ExifTags.Base.Orientation]
    ImageOps.exif_transpose(bare, in_place=True)
    return bare


def _from_array(values: NDArray[Any]) -> Image.Image:
    if values.ndim == 3 and values.shape[2] == 1:
        values = values[..., 0]
    if not values.size or not (values.ndim == 2 or values.ndim == 3 and values.shape[2] <= 4):
        raise InputError(
            "An image array must have the shape (height, width) or (height, width, channels), "
            f"with at most 4 channels and at least one pixel. Got {values.shape}."
        )
    if values.dtype.kind not in "buif":
        raise InputError(f"An image array must hold numbers, not {values.dtype}.")
    is_16_bit = values.dtype.kind == "u" and values.dtype.itemsize == 2
    return Image.fromarray(_as_bytes(values, 1 if values.dtype.kind in "bf" else 65535 if is_16_bit else 255))


def _as_bytes(values: NDArray[Any], white: int) -> NDArray[np.uint8]:
    if values.dtype == np.uint8:
        return values
    out = np.empty(values.shape, np.uint8)
    for rows in bands(values.shape):
        scaled = np.rint(values[rows] * np.float64(255 / white))
        if not (fits := (scaled >= 0) & (scaled <= 255)).all():
            raise InputError(
                f"The image's {values.dtype} values must lie between 0 and {white}, but one is "
                f"{values[rows][~fits][0]:g}. Scale them to that range, or convert them to uint8."
            )
        out[rows] = scaled
    return out


def _transform_to_srgb(mode: str, profile: bytes | None) -> Any:
    from PIL import ImageCms

    try:
        if mode == "LAB" or not profile:
            source: Any = ImageCms.createProfile("LAB")
        else:
            source = io.BytesIO(profile)
            mode = "CMYK" if mode == "CMYK" else "L" if profile[16:20] == b"GRAY" else "RGB"
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        warnings.warn(
            "The image's colour profile is damaged or does not suit it, and is ignored.", stacklevel=4
        )
        return None


def _as_rgba(image: Image.Image, transform: Any) -> Image.Image:
    if image.mode[0] in "IF":  # Pillow would clip these at 255
        values, clear = np.asarray(image), image.info.get("transparency")
        image = Image.fromarray(_as_bytes(values, 1 if image.mode == "F" else 65535))
        if clear is not None:
            image.putalpha(Image.fromarray(values != clear))
    elif image.mode == "La":
        image = image.convert("LA")
    if transform is None:
        return image.convert("RGBA")
    rgba = image.convert("RGBA") if image.has_transparency_data else None
    shown = transform.apply((rgba or image).convert(transform.input_mode))
    shown.putalpha(rgba.getchannel("A") if rgba else 255)
    return shown
