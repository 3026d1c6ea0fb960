"""The file of a saved model: an .npz of arrays and a JSON header. docs/model-format.md describes it."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import inf, prod
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZipFile, ZipInfo

import msgspec
import numpy as np
from numpy.lib import format as npy

from kentroid import __version__
from kentroid.storage.atomic import errors_naming, replacing
from kentroid.support.errors import InputError

FORMAT, VERSION = "kentroid-model", 1
#: Files are written uncompressed. One that was compressed later may unpack to this much more than its size.
MOST_GROWTH_BYTES = 64 << 20
#: A bound that holds in exact arithmetic holds in a stored model within this factor.
ROUNDING = 1.001

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Stored:
    """A model as plain data. `parts` are the models inside it, such as its k-means."""

    kind: str
    fields: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    parts: dict[str, "Stored"] = field(default_factory=dict)

    def array(self, name: str, *shape: int | None, least: float = -inf, most: float = inf) -> np.ndarray:
        """An array that must be of finite floats and have this shape, where None stands for any length."""
        array = self.arrays[name]
        if array.dtype not in (np.float32, np.float64):
            raise ValueError(f"its array {name!r} has the type {array.dtype}")
        if array.ndim != len(shape) or any(
            n not in (None, m) for n, m in zip(shape, array.shape, strict=True)
        ):
            raise ValueError(f"its array {name!r} has the shape {array.shape}")
        if not np.isfinite(array).all():
            raise ValueError(f"its array {name!r} holds NaN or infinity")
        require_within(f"its array {name!r}", array, least, most)
        return array

    def value(self, name: str, kind: Any) -> Any:
        """A field that must have this type, such as `list[str]` or a dataclass."""
        return msgspec.convert(self.fields[name], kind)

    def amount(self, name: str, kind: type, most: float = inf) -> Any:
        """A field that must be an `int` or a `float` from 0 up."""
        value = self.value(name, kind)
        require_within(f"its field {name!r}", value, 0, most)
        return value


def require_within(what: str, values: Any, least: Any, most: Any = inf) -> None:
    """The bounds may be arrays. NaN is within none."""
    values = np.asarray(values)
    outside = values[~np.logical_and(values >= least, values <= most)]
    if outside.size:
        raise ValueError(f"{outside[0]:g} is out of range for {what}")


def unknown_kind(stored: Stored, path: PathLike) -> InputError:
    return InputError(
        f"{path} holds a model of the kind {stored.kind!r}, which this kentroid does not know. "
        "Upgrade kentroid to open it."
    )


def write_model(path: PathLike, stored: Stored) -> None:
    """Write to exactly this name. An earlier file is replaced only by a whole new one."""
    arrays: dict[str, np.ndarray] = {}
    header = {"format": FORMAT, "version": VERSION, "writer": __version__, **_flatten(stored, "", arrays)}
    arrays["header"] = np.frombuffer(json.dumps(header, allow_nan=False).encode(), np.uint8)
    with errors_naming(path), replacing(Path(path)) as draft, draft.open("wb") as file:
        _write_arrays(file, arrays)
        file.flush()
        os.fsync(file.fileno())


def read_model(path: PathLike) -> Stored:
    with open(path, "rb") as file, explained(path), ZipFile(file) as archive:
        if "header.npy" not in archive.namelist():
            raise InputError(f"{path} is not a kentroid model: it has no header.")
        unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > os.fstat(file.fileno()).st_size + MOST_GROWTH_BYTES:
            raise InputError(
                f"{path} would unpack to {unpacked:,} bytes. If you trust it, store it uncompressed."
            )
        header = json.loads(_read_array(archive, "header").tobytes())
        if header["format"] != FORMAT:
            raise InputError(f"{path} is not a kentroid model.")
        if header["version"] > VERSION:
            raise InputError(
                f"{path} is in format version {header['version']}, from a newer kentroid. "
                f"This one reads versions up to {VERSION}: upgrade kentroid to open it."
            )
        json.dumps(header, allow_nan=False)  # refuses NaN and infinity, however they are spelled
        names = [name.removesuffix(".npy") for name in archive.namelist() if name != "header.npy"]
        return _unflatten(header, {name: _read_array(archive, name) for name in names})


@contextmanager
def explained(path: PathLike) -> Iterator[None]:
    """Blame the file for whatever goes wrong while a model is rebuilt from it."""
    try:
        yield
    except (InputError, MemoryError, ImportError):
        raise
    except Exception as error:  # Damage surfaces as errors of zipfile, zlib, json and NumPy alike.
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(f"{path} is damaged or is not a kentroid model: {cause}.") from error


def _flatten(stored: Stored, prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    for name, array in stored.arrays.items():
        if array.dtype.kind not in "biuf" or "/" in name or name == "header":
            raise TypeError(f"The array {name!r} of type {array.dtype} cannot be stored in a model.")
        arrays[prefix + name] = array
    parts = {name: _flatten(part, f"{prefix}{name}/", arrays) for name, part in stored.parts.items()}
    return {"kind": stored.kind, "fields": stored.fields, "arrays": list(stored.arrays), "parts": parts}


def _unflatten(header: dict[str, Any], arrays: dict[str, np.ndarray], prefix: str = "") -> Stored:
    own = {name: arrays[prefix + name] for name in header["arrays"]}
    parts = {name: _unflatten(part, arrays, f"{prefix}{name}/") for name, part in header["parts"].items()}
    return Stored(msgspec.convert(header["kind"], str), msgspec.convert(header["fields"], dict), own, parts)


def _write_arrays(file: BinaryIO, arrays: dict[str, np.ndarray]) -> None:
    # Unlike np.savez, this leaves the time out, so one model always has the same bytes.
    with ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)


def _read_array(archive: ZipFile, name: str) -> np.ndarray:
    entry = archive.getinfo(f"{name}.npy")
    with archive.open(entry) as member:
        npy.read_magic(member)
        shape, _, dtype = npy.read_array_header_1_0(member)
        # NumPy would allocate whatever the shape claims, and zipfile checks its sum only at the very end.
        if dtype.kind not in "biuf" or member.tell() + prod(shape) * dtype.itemsize != entry.file_size:
            raise ValueError(f"its array {name!r} is not the block of numbers that it should be")
        member.seek(0)
        array = npy.read_array(member, allow_pickle=False)
    return np.asarray(array, dtype.newbyteorder("="), order="C")
