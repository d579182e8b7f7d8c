"""What a plug-in imports: the files beside it, which belong to the scenario, and packages from elsewhere.

Imports are read from the source, so those inside functions count before they have run.
"""

import ast
import hashlib
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

NEVER_BESIDE = {"simulator", "nodes", "protocols", *sys.stdlib_module_names}
UNRELEASED = "source "  # and a digest: the version of a package that is not installed, or is editable

_digests: dict[str, tuple[Any, str]] = {}


class Imports(NamedTuple):
    files: dict[str, bytes]  # by their paths from the plug-in's folder, the plug-in first
    packages: set[str]


def gather(plugin: Path) -> Imports:
    found, pending = Imports({plugin.name: plugin.read_bytes()}, set()), [plugin.name]
    while pending:
        importer = pending.pop()
        for parts in _imported(found.files[importer], importer):
            if not _is_beside(parts[0], plugin.parent, importer):
                found.packages.add(parts[0])
                continue
            for name in _files_of(parts, plugin.parent):
                if name not in found.files:
                    found.files[name] = (plugin.parent / name).read_bytes()
                    pending.append(name)
    return found


@cache
def _imported(source: bytes, file: str) -> list[tuple[str, ...]]:
    """Each as the parts of its full name, whose last may be an attribute. Bad syntax is reported later."""
    names: list[tuple[str, ...]] = []
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                names += [tuple(alias.name.split(".")) for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                start = PurePosixPath(file).parts[: -node.level] if node.level else ()
                module = (*start, *(node.module.split(".") if node.module else ()))
                names += [(*module, alias.name) for alias in node.names]
            elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
                given = [str(text.value) for text in node.args[:1] if isinstance(text, ast.Constant)]
                names += [tuple(text.split(".")) for text in given]
    return [name for name in names if name[0].isidentifier()]


def _is_beside(name: str, folder: Path, importer: str) -> bool:
    """As for a script, but a file hides neither the standard library nor motesim, nor what it imports."""
    if name in NEVER_BESIDE:
        return False
    if (folder / name / "__init__.py").is_file() or (folder / f"{name}.py").is_file():
        return importer != f"{name}.py"
    return (folder / name).is_dir() and not any(map(is_installed, _places(name)))


def _files_of(parts: tuple[str, ...], folder: Path) -> Iterator[str]:
    for length in range(1, len(parts) + 1):
        stem = "/".join(parts[:length])
        if parts[length - 1] == "*":
            paths = sorted((folder / stem).parent.glob("*.py"))
        else:
            paths = [
                path for path in (folder / stem / "__init__.py", folder / f"{stem}.py") if path.is_file()
            ]
            paths = paths[:1]
        yield from (path.relative_to(folder).as_posix() for path in paths)


def is_installed(path: Path) -> bool:
    """Also outside this environment, since a cluster's module system puts packages on PYTHONPATH."""
    return any(map(_holds_packages, path.resolve().parents))


@cache
def _holds_packages(folder: Path) -> bool:
    if folder.name in ("site-packages", "dist-packages"):
        return True
    searched = any(Path(entry).resolve() == folder for entry in sys.path)
    return searched and any(folder.glob("*.dist-info/RECORD"))


def _spec(name: str) -> Any:
    with suppress(ImportError, ValueError):
        return find_spec(name) if name.isidentifier() else None  # with a dot, this would run its package
    return None


def _places(name: str) -> list[Path]:
    if not (spec := _spec(name)):
        return []
    return list(map(Path, spec.submodule_search_locations or [spec.origin] * spec.has_location))


def package_versions(names: Iterable[str]) -> dict[str, str]:
    """Of those that can be found, by the name under which they are imported."""
    versions, pending = {}, set(names)
    while pending:
        name = pending.pop()
        if name in versions or name in NEVER_BESIDE or not (places := _places(name)):
            continue
        if all(map(is_installed, places)) and (released := _released(name)):
            versions[name] = released
            continue
        files = [
            file for place in places for file in (sorted(place.rglob("*.py")) or [place]) if file.is_file()
        ]
        sources = [file.read_bytes() for file in files]
        versions[name] = UNRELEASED + _digest_when_imported(name, sources)
        pending |= {parts[0] for source in sources for parts in _imported(source, f"{name}/file.py")}
    return dict(sorted(versions.items()))


@cache
def _released(name: str) -> str:
    try:
        return version(name)
    except PackageNotFoundError:  # as scikit-learn is imported as sklearn; the search takes a while
        return ", ".join(
            f"{each} {version(each)}" for each in sorted(set(packages_distributions().get(name, ())))
        )


def _digest_when_imported(name: str, sources: list[bytes]) -> str:
    """Python goes on running what it has imported, whatever happens to the files, until it is reloaded."""
    spec = _spec(name)
    if name not in _digests or _digests[name][0] is not spec:
        _digests[name] = spec, hashlib.sha256(repr(sources).encode()).hexdigest()[:16]
    return _digests[name][1]
