"""What a run was made from."""

import hashlib
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from simulator.results import FORMAT_VERSION
from simulator.scenario.model import Loaded
from simulator.scenario.registry import FAMILIES, installed

_LIBRARIES = ("motesim", "numba", "numpy", "scipy", "simpy", "networkx", "pyarrow")


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def library_versions() -> dict[str, str]:
    """Ours, the numeric libraries', and those of all installed plug-ins."""
    plugins = {entry.dist.name for family in FAMILIES for entry in installed(family).values() if entry.dist}
    return {name: version(name) for name in (*_LIBRARIES, *sorted(plugins))}


def provenance(loaded: Loaded) -> dict[str, Any]:
    """Runs with the same `fingerprint` give the same results."""
    versions = {"python": platform.python_version(), **library_versions()}
    inputs = {str(path): file_hash(path) for path in sorted(loaded.sources.data)}
    inputs |= {path.name: hashlib.sha256(code).hexdigest() for path, code in loaded.sources.plugins.items()}
    fingerprint = hashlib.sha256(repr((loaded.as_yaml(), inputs, versions)).encode()).hexdigest()
    return {
        "format_version": FORMAT_VERSION,
        "fingerprint": fingerprint,
        "versions": versions,
        "inputs": inputs,
    }
