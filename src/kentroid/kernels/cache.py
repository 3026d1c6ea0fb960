"""The disk cache of compiled kernels.

Numba's own cache misses a change in a function inlined from another file, shares one unlocked index
between all signatures, and fails where no folder is writable. Here each specialisation is one file,
named after everything that went into it. A process whose sources have changed under it cannot tell that name,
and so does without the cache.
"""

import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import caching, config, serialize

from kentroid.kernels import sources, target

DIGEST_SIZE = hashlib.sha256().digest_size


class KernelCache(caching.NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        # A kernel may live outside this folder, and use what lies beside it.
        self._home = os.path.dirname(sys.modules[function.__module__].__file__ or "")
        sources.watch(self._home)

    @cached_property
    def _store(self) -> Any:
        try:
            return caching.CompileResultCacheImpl(self._function)
        except RuntimeError:  # no folder is writable
            return None

    def _path(self, signature: Any, codegen: Any) -> Path:
        settings = numba.__version__, llvmlite.__version__, config.BOUNDSCHECK, config.OPT, target.AMX
        code = [sources.digest(folder) for folder in (sources.KERNELS, self._home)]
        key = hashlib.sha256(f"{signature} {codegen.magic_tuple()} {settings} {code}".encode()).hexdigest()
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
        with suppress(OSError):  # a full disk or an upgrade only costs the next run its compile time
            path = self._path(sig, cres.codegen)
            draft = path.with_suffix(f".{uuid.uuid4().hex}")
            try:
                draft.write_bytes(hashlib.sha256(payload).digest() + payload)
                os.replace(draft, path)
            finally:
                draft.unlink(missing_ok=True)
