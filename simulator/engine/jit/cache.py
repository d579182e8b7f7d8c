"""Compiled code on disk. Whatever is wrong with a file there, the cost is only to compile again.

numba's own files have no checksum, so it would run damaged machine code. They also share an index,
which two machines with one home folder can mix up.
"""

import hashlib
import pickle
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

_CHECKSUM = hashlib.sha256().digest_size


def keep_on_disk(dispatcher: Any) -> None:
    with suppress(RuntimeError, OSError):  # there is no folder to write to, so each process compiles
        dispatcher._cache = _Cache(dispatcher.py_func)


class _Cache(FunctionCache):
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        stem = Path(self.cache_path, self._impl.filename_base)
        self._cache_file = _Files(stem, self._impl.locator.get_source_stamp())

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


class _Files:
    """A file for each signature and processor, which starts with the checksum of the rest."""

    def __init__(self, stem: Path, source_stamp: Any) -> None:
        self._stem, self._source_stamp = stem, source_stamp

    def _path(self, key: Any) -> Path:
        signature, processor, _ = key
        name = hashlib.sha256(repr((numba.__version__, signature, processor)).encode()).hexdigest()[:16]
        return Path(f"{self._stem}.{name}.nbc")

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            content = self._path(key).read_bytes()
            if hashlib.sha256(content[_CHECKSUM:]).digest() == content[:_CHECKSUM]:
                *saved_for, code = pickle.loads(content[_CHECKSUM:])
                return code if saved_for == [self._source_stamp, key] else None
        return None

    def save(self, key: Any, code: Any) -> None:
        content, path = dumps((self._source_stamp, key, code)), self._path(key)
        partial = path.with_suffix(f".{uuid.uuid4().hex[:16]}")
        try:
            partial.write_bytes(hashlib.sha256(content).digest() + content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
