"""Moves finished files into a folder: all of them or none, and so that they outlast a power cut."""

import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def files_in(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def flush(folder: Path) -> None:
    """Or a power cut could leave the new names with empty files."""
    for name in files_in(folder):
        with (folder / name).open("rb+") as file, suppress(OSError):  # some file systems cannot
            os.fsync(file.fileno())


def swap_in(
    staging: Path, folder: Path, index: str, names: Iterable[str], obsolete: Iterable[str] = ()
) -> None:
    """The old files leave before the `index` that lists them is replaced, and the new ones come after.

    So wherever this is cut off, the files match the index. If one cannot be moved, all go back.
    """
    flush(staging)
    names, aside = list(names), Path(tempfile.mkdtemp(prefix=".replaced-", dir=folder))
    moves = [(folder / name, aside / name) for name in (*names, *obsolete) if (folder / name).exists()]
    moves += [(staging / name, folder / name) for name in (index, *names)]
    done: list[tuple[Path, Path]] = []
    with uninterrupted():
        try:
            if (folder / index).exists():
                shutil.copyfile(folder / index, aside / index)
            for source, target in moves:
                target.parent.mkdir(parents=True, exist_ok=True)
                source.replace(target)
                done.append((source, target))
        except OSError:
            for source, target in reversed(done):
                target.replace(source)
                if target == folder / index and (aside / index).exists():
                    (aside / index).replace(target)
            shutil.rmtree(aside, ignore_errors=True)
            raise
        shutil.rmtree(aside, ignore_errors=True)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C and termination until the block is over."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    held = (signal.SIGINT, signal.SIGTERM)
    before = [signal.signal(number, lambda number, _: caught.append(number)) for number in held]
    try:
        yield
    finally:
        for number, handler in zip(held, before, strict=True):
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])
