"""What a run was made from."""

import hashlib
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

from simulator.results import FORMAT_VERSION
from simulator.scenario.model import Loaded

_LIBRARIES = ("motesim", "numba", "numpy", "scipy", "simpy", "networkx", "pyarrow")


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def provenance(loaded: Loaded) -> dict[str, Any]:
    """Runs with the same `fingerprint` give the same results."""
    versions = {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}}
    inputs = {str(path): file_hash(path) for path in sorted(loaded.sources.data)}
    inputs |= {path.name: hashlib.sha256(code).hexdigest() for path, code in loaded.sources.plugins.items()}
    fingerprint = hashlib.sha256(repr((loaded.as_yaml(), inputs, versions)).encode()).hexdigest()
    return {
        "format_version": FORMAT_VERSION,
        "fingerprint": fingerprint,
        "versions": versions,
        "inputs": inputs,
    }
