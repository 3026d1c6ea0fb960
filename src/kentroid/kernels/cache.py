"""The disk cache of compiled kernels.

Numba's own cache misses a change in a function inlined from another file, shares one unlocked index
between all signatures, and fails where no folder is writable. Here each specialisation is one file,
named after everything that went into it.
"""

import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import caching, config, serialize

from kentroid.kernels import target

DIGEST_SIZE = hashlib.sha256().digest_size


@cache
def _build_stamp() -> str:
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    settings = numba.__version__, llvmlite.__version__, config.BOUNDSCHECK, config.OPT, target.AMX
    return f"{hashlib.sha256(sources).hexdigest()} {settings}"


class KernelCache(caching.NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @cached_property
    def _store(self) -> Any:
        try:
            return caching.CompileResultCacheImpl(self._function)
        except RuntimeError:  # no folder is writable
            return None

    def _path(self, signature: Any, codegen: Any) -> Path:
        built = f"{signature} {codegen.magic_tuple()} {_build_stamp()}".encode()
        # A kernel may live outside this package.
        home = Path(sys.modules[self._function.__module__].__file__ or "")
        key = hashlib.sha256(built + home.read_bytes()).hexdigest()
        return Path(self._store.locator.get_cache_path(), f"{self._store.filename_base}.{key[:24]}.nbc")

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        if self._store is None:
            return None
        try:
            content = self._path(sig, target_context.codegen()).read_bytes()
        except OSError:
            return None
        digest, payload = content[:DIGEST_SIZE], content[DIGEST_SIZE:]
        if digest != hashlib.sha256(payload).digest():
            return None
        return self._store.rebuild(target_context, pickle.loads(payload))

    def save_overload(self, sig: Any, cres: Any) -> None:
        if self._store is None or not self._store.check_cachable(cres):
            return
        payload = serialize.dumps(self._store.reduce(cres))
        path = self._path(sig, cres.codegen)
        draft = path.with_suffix(f".{uuid.uuid4().hex}")
        with suppress(OSError):  # a full disk only costs the next run its compile time
            try:
                draft.write_bytes(hashlib.sha256(payload).digest() + payload)
                os.replace(draft, path)
            finally:
                draft.unlink(missing_ok=True)
