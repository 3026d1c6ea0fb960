"""Continue a fit that was killed.

A fit is a fixed function of its seed and of what its passes return. So each pass's result is stored under a
hash of all that went into it, and a second run goes through the same steps without reading the rows again.
Other data or options just lead to other hashes.
"""

import hashlib
import os
import secrets
from contextlib import suppress
from numbers import Number
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from kentroid import __version__
from kentroid.backends.blocks.per_block import Blocks, Combine, PerBlock, Result
from kentroid.storage.model_file import PathLike, Stored, read_model, write_model
from kentroid.support.errors import InputError


def _read(path: Path) -> Result | None:
    with suppress(FileNotFoundError, InputError):  # a damaged record is worked out again
        return tuple(array[()] for array in read_model(path).arrays.values())
    return None


def _write(path: Path, result: Result) -> Result:
    write_model(path, Stored("pass", arrays={str(at): np.asarray(part) for at, part in enumerate(result)}))
    return result


def stored_seed(folder: PathLike) -> int:
    """A random seed that stays the same for this checkpoint."""
    os.makedirs(folder, exist_ok=True)
    path = Path(folder, "seed.npz")
    return int((_read(path) or _write(path, (secrets.randbits(32),)))[0])


class Checkpoint:
    def __init__(
        self, folder: PathLike, blocks: Blocks, identity: Any, leaves: list[PerBlock | None]
    ) -> None:
        """`identity` is what tells the `leaves`, the user's rows and weights, from any others."""
        os.makedirs(folder, exist_ok=True)
        self._folder, self._blocks = Path(folder), blocks
        self._hashes = WeakKeyDictionary(
            {leaf: self._hash((__version__, identity, at)) for at, leaf in enumerate(leaves) if leaf}
        )

    def _hash(self, value: Any) -> bytes:
        if isinstance(value, PerBlock):
            if value not in self._hashes:
                self._hashes[value] = self._hash((value.function, value.arguments))
            return self._hashes[value]
        if isinstance(value, tuple):
            data = b"".join(map(self._hash, value))
        elif isinstance(value, np.ndarray | np.generic | float | int):
            array = np.asarray(value)
            data = f"{array.dtype}{array.shape}".encode() + array.tobytes()
        elif isinstance(value, bytes | str | Number | None):
            data = repr(value).encode()
        else:  # a function, or a metric
            data = getattr(value, "__qualname__", type(value).__qualname__).encode()
        return hashlib.sha256(data).digest()

    def reduce(self, value: PerBlock, combine: Combine, title: str) -> Result:
        path = self._folder / f"pass-{self._hash(value).hex()[:32]}.npz"
        return _read(path) or _write(path, self._blocks.reduce(value, combine, title))
