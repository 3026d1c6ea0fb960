"""The disk cache of compiled kernels.

Numba's own cache misses a change in a function inlined from another file, shares one unlocked index
between all signatures, and fails where no folder is writable. Here each specialisation is one file,
named after everything that went into it. A process whose sources have changed under it cannot tell that name,
and so does without the cache.
"""

import hashlib
import logging
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import llvmlite
import numba

from kentroid.kernels.jit import internals, sources, target

DIGEST_SIZE = hashlib.sha256().digest_size


@contextmanager
def _dispensable() -> Iterator[None]:
    """A full disk, an upgrade or a change in Numba's internals must cost no more than compile time."""
    try:
        yield
    except Exception as error:
        logging.getLogger("kentroid").info("A kernel does without the disk cache: %r", error)


@_dispensable()
def keep_on_disk(dispatcher: Any, function: Callable[..., Any], pipeline: str) -> None:
    """Cache what a dispatcher compiles, apart from what another pipeline makes of the same function."""
    files = _KernelFiles(function, pipeline)
    internals.attach_cache(dispatcher, files.load, files.save)


class _KernelFiles:
    def __init__(self, function: Callable[..., Any], pipeline: str) -> None:
        self._home, self._pipeline = sources.home_of(function), pipeline
        self._packer = internals.Packer(function)

    def _path(self, signature: Any) -> Path:
        compiler = numba.__version__, llvmlite.__version__, self._pipeline
        settings = numba.config.BOUNDSCHECK, numba.config.OPT, self._packer.processor, target.AMX
        code = [sources.digest(folder) for folder in (sources.KERNELS, self._home)]
        key = hashlib.sha256(f"{signature} {compiler} {settings} {code}".encode()).hexdigest()
        return Path(self._packer.folder, f"{self._packer.name}.{key[:24]}.nbc")

    @_dispensable()
    def load(self, signature: Any, context: Any) -> Any:
        path = self._path(signature)
        content = path.read_bytes() if path.exists() else b""
        digest, payload = content[:DIGEST_SIZE], content[DIGEST_SIZE:]
        if digest != hashlib.sha256(payload).digest():
            return None
        # Numba's runtime is slow to load, and only the stock pipeline's code may call it.
        return self._packer.unpack(payload, context, load_runtime=self._pipeline == "stock")

    @_dispensable()
    def save(self, signature: Any, compiled: Any) -> None:
        payload = self._packer.pack(compiled)
        if payload is None:
            return
        path = self._path(signature)
        draft = path.with_suffix(f".{uuid.uuid4().hex}")
        try:
            draft.write_bytes(hashlib.sha256(payload).digest() + payload)
            os.replace(draft, path)
        finally:
            draft.unlink(missing_ok=True)
