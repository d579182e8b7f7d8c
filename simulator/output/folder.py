"""Puts finished results in place without harming anything else.

Files are written to a hidden folder and moved in at the end. meta.json lists them with their hashes,
so a later run knows which are its to replace: those of the same scenario that nobody has edited.
"""

import hashlib
import json
import logging
import shutil
import tempfile
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from simulator.base.errors import InputError, MotesimError, listed
from simulator.base.formats import FORMAT_VERSION
from simulator.base.settings import Sources
from simulator.output.moving import files_in, flush, swap_in, uninterrupted
from simulator.output.provenance import file_hash
from simulator.output.seals import seal

log = logging.getLogger("motesim")
SCENARIO = "scenario.yaml"
META, TRACE, REPLAY, REPORT = "meta.json", "trace.parquet", "replay.npz", "report.html"
TABLES = ("nodes", "links", "history", "reports", "log")
PLOTS = ("network.png", "error.png")


def run_files(trace: bool, plots: bool) -> list[str]:
    return [
        "summary.json",
        REPLAY,
        *(f"{name}.csv" for name in TABLES),
        *(*PLOTS, REPORT) * plots,
        *[TRACE] * trace,
    ]


@dataclass
class Destination:
    path: Path
    overwrite: bool = False  # other results may be replaced; a file that no run wrote never is
    numbered: bool = False  # if `path` is taken, move on to path-2, path-3, ...

    @contextmanager
    def staging(self, fingerprint: str, sources: Sources, expected: Iterable[str]) -> Iterator[Path]:
        """Refuses before the run if the `expected` files are in the way, so that no work is lost."""
        self._copies = sources.copies
        names = [META, SCENARIO, *expected, *self._copies]
        try:
            folder = self._choose(fingerprint, names)
            folder.parent.mkdir(parents=True, exist_ok=True)
            hidden = Path(
                tempfile.mkdtemp(prefix=".partial-", dir=folder if folder.is_dir() else folder.parent)
            )
        except OSError as error:
            raise InputError(
                f"cannot write to {self.path}: {error.strerror}. Choose another --out."
            ) from None
        try:
            (hidden / "new").mkdir()  # unlike its parent, with the usual permissions
            for name, code in self._copies.items():
                (hidden / "new" / name).parent.mkdir(parents=True, exist_ok=True)
                (hidden / "new" / name).write_bytes(code)
            yield hidden / "new"
        except OSError as error:
            raise MotesimError(f"cannot write the results to {folder}: {error}") from error
        finally:
            with uninterrupted():
                shutil.rmtree(hidden, ignore_errors=True)

    def commit(self, staging: Path, meta: dict[str, Any], replaces: bool = False) -> Path:
        """Files of an earlier, equal run that this one lacks are kept, unless it `replaces` them all."""
        written = {name: file_hash(staging / name) for name in files_in(staging)}
        scenario = (staging / SCENARIO).read_bytes()
        seals = [seal(scenario, code) for name, code in self._copies.items() if name.endswith(".py")]
        meta = meta | {"seals": list(filter(None, seals))}
        blocked: set[Path] = set()
        while True:
            try:
                folder = self._choose(meta["fingerprint"], [META, *written], blocked)
            except InputError:  # something took the folder during the run; keep both
                self.path, self.numbered = self.path.resolve(), True
                continue
            if not folder.exists():
                _write_meta(staging, meta, written)
                flush(staging)
                try:
                    return staging.rename(folder)
                except OSError:
                    if not folder.exists():  # else a parallel run came first
                        raise
                    continue
            try:
                self._merge(staging, folder, meta, written, replaces)
                return folder
            except OSError as error:
                log.warning(
                    "Cannot replace %s (%s). It may be open in another program. "
                    "The results there stay as they were, and the new ones go to the next free folder.",
                    error.filename or folder,
                    error.strerror,
                )
                blocked.add(folder.resolve())
                self.path, self.numbered, self.overwrite = self.path.resolve(), True, False

    def _merge(
        self, staging: Path, folder: Path, meta: dict[str, Any], written: dict[str, str], replaces: bool
    ) -> None:
        old = _read_meta(folder)
        owned = old.get("files", {})
        users = {name for name in self._copies if (folder / name).exists() and name not in owned}
        new = {name: digest for name, digest in written.items() if name not in users}
        left = {
            name: owned[name] for name in owned if name not in new and _has_hash(folder / name, owned[name])
        }
        same = old.get("fingerprint") == meta["fingerprint"] and not replaces
        _write_meta(staging, meta, left | new if same else new)
        changed = [name for name, digest in new.items() if not _has_hash(folder / name, digest)]
        swap_in(staging, folder, META, changed, () if same else left)

    def _choose(self, fingerprint: str, names: Iterable[str], blocked: Container[Path] = ()) -> Path:
        for number in count(1):
            folder = self.path if number == 1 else Path(f"{self.path}-{number}")
            if folder.resolve() in blocked:
                continue
            if not (obstacle := self._obstacle(folder, fingerprint, names)):
                break
            if not self.numbered:
                raise InputError(f"{folder} {obstacle}")
        return folder

    def _obstacle(self, folder: Path, fingerprint: str, names: Iterable[str]) -> str | None:
        if folder.exists() and not folder.is_dir():
            return "is a file. Choose another --out."
        old = _read_meta(folder)
        if old and old["fingerprint"] != fingerprint and not self.overwrite:
            return "holds the results of another scenario. Choose another --out, or add --overwrite."
        theirs = [
            name for name in names if (folder / name).exists() and not self._may_replace(folder, name, old)
        ]
        if theirs:
            return (
                f"holds {listed(theirs)}, which no run wrote as it stands. Move it, or choose another --out."
            )
        return None

    def _may_replace(self, folder: Path, name: str, old: dict[str, Any]) -> bool:
        if name == META:
            return bool(old)
        if name in self._copies and _has_hash(folder / name, hashlib.sha256(self._copies[name]).hexdigest()):
            return True
        return _has_hash(folder / name, old.get("files", {}).get(name))


class Saved:
    """A folder of finished results."""

    def __init__(self, path: Path) -> None:
        if not (known := _read_meta(path)):
            raise InputError(f"{path} holds no results. Name a folder with a {META}, such as results/NAME.")
        self.path, self.files = path, known["files"]
        self.meta = json.loads((path / META).read_bytes())
        check_format(self.meta.get("format_version"), path)

    def is_intact(self, name: str) -> bool:
        return _has_hash(self.path / name, self.files.get(name))

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
            raise InputError(
                f"the results in {self.path} are not whole ({error}). Run the scenario again."
            ) from None

    @contextmanager
    def adding(self, name: str) -> Iterator[Path]:
        """Write one more file, and any beside it. All or none are moved in, and meta.json lists them."""
        self._check_free(name)
        try:
            with tempfile.TemporaryDirectory(prefix=".partial-", dir=self.path) as hidden:
                yield Path(hidden, name)
                written = {path.name: file_hash(path) for path in sorted(Path(hidden).iterdir())}
                for each in written:
                    self._check_free(each)
                self.files |= written
                _write_meta(Path(hidden), self.meta, self.files)
                swap_in(Path(hidden), self.path, META, list(written))
        except OSError as error:
            raise MotesimError(f"cannot write {name} to {self.path}: {error.strerror or error}") from error

    def _check_free(self, name: str) -> None:
        if (self.path / name).exists() and not self.is_intact(name):
            raise InputError(f"{self.path} holds {name}, which no run wrote as it stands. Move it.")


def check_format(version: Any, path: Path) -> None:
    if str(version) not in map(str, range(1, FORMAT_VERSION + 1)):
        raise InputError(
            f"{path} has format {version}, and this motesim reads up to {FORMAT_VERSION}. Upgrade it."
        )


def _has_hash(path: Path, digest: str | None) -> bool:
    try:
        return digest is not None and path.is_file() and file_hash(path) == digest
    except OSError:
        return False


def _lies_in(folder: Path, name: str) -> bool:
    """A list from elsewhere must not lead us to another folder's files, not even through a link."""
    return (folder / name).parent.resolve().is_relative_to(folder.resolve()) and Path(name).name != ".."


def _write_meta(folder: Path, meta: dict[str, Any], files: dict[str, str]) -> None:
    (folder / META).write_text(json.dumps(meta | {"files": files}, indent=2) + "\n", "utf-8")


def _read_meta(folder: Path) -> dict[str, Any]:
    """Empty unless the folder has a meta.json of ours."""
    try:
        meta = json.loads((folder / META).read_bytes())
        files = {name: digest for name, digest in meta["files"].items() if _lies_in(folder, name)}
        return {"fingerprint": meta["fingerprint"], "files": files}
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return {}
