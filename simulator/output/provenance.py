"""What a run was made from."""

import hashlib
import platform
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simulator.base.formats import FORMAT_VERSION
from simulator.scenario.imports import package_versions
from simulator.scenario.modules import own_packages
from simulator.scenario.registry import FAMILIES, installed

if TYPE_CHECKING:
    from simulator.scenario.model import Loaded

_LIBRARIES = ("motesim", "numba", "numpy", "scipy", "simpy", "networkx", "pyarrow")


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def library_versions() -> dict[str, str]:
    """With a digest of our source and the plug-ins', which a checkout edits without a new version."""
    entries = [entry for family in FAMILIES for entry in installed(family).values()]
    digest = hashlib.sha256()
    for package in sorted({"simulator", *(entry.module.partition(".")[0] for entry in entries)}):
        with own_packages():
            spec = find_spec(package)
        if spec and spec.origin:
            home = Path(spec.origin)
            for path in sorted(home.parent.rglob("*.py")) if spec.submodule_search_locations else [home]:
                digest.update(path.read_bytes())
    return {name: version(name) for name in _LIBRARIES} | {"source": digest.hexdigest()[:16]}


def versions() -> dict[str, str]:
    return {"python": platform.python_version(), **library_versions()}


def differences(then: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """Between two lists of versions, in words."""
    return [
        f"{name} was {then.get(name, 'absent')} and is {now.get(name, 'absent')}"
        for name in {**then, **now}
        if then.get(name) != now.get(name)
    ]


def changes_since(libraries: Mapping[str, str], packages: Mapping[str, str]) -> str:
    """How this process differs from the one that listed these versions. Empty if it does not."""
    found = library_versions() | package_versions(packages)
    then = {**libraries, **packages}
    return "; ".join(differences(then, {name: found[name] for name in then if name in found}))


def provenance(loaded: "Loaded") -> dict[str, Any]:
    """Runs with the same `fingerprint` give the same results."""
    inputs = {str(path): file_hash(path) for path in sorted(loaded.sources.data)}
    inputs |= {name: hashlib.sha256(content).hexdigest() for name, content in loaded.sources.copies.items()}
    packages = package_versions(loaded.sources.packages)
    fingerprint = hashlib.sha256(repr((loaded.as_yaml(), inputs, versions(), packages)).encode()).hexdigest()
    return {
        "format_version": FORMAT_VERSION,
        "fingerprint": fingerprint,
        "versions": versions(),
        "packages": packages,
        "inputs": inputs,
    }
