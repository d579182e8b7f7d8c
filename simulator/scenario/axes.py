"""How a `sweep` block lists its points, and the options that pick one of its runs."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

from simulator.scenario.document import KeyPath, to_yaml

TOGETHER = "together"


def key_groups(sweep: Mapping[str, Any]) -> Iterator[tuple[KeyPath, Mapping[str, Any]]]:
    """Keys that move together, and where they are written."""
    for key, values in sweep.items():
        if key != TOGETHER:
            yield ("sweep",), {key: values}
        elif isinstance(values, list):
            yield from ((("sweep", key, index), group) for index, group in enumerate(values))
        else:
            yield ("sweep", key), values


def points(axes: Sequence[Sequence[str]], listed: Mapping[str, Sequence[Any]]) -> Iterator[dict[str, Any]]:
    """Every combination, by swept key. The keys of an axis move together, and the last axis fastest."""
    steps = [zip(*(listed[key] for key in axis), strict=True) for axis in axes]
    keys = [key for axis in axes for key in axis]
    for choice in product(*steps):
        yield dict(zip(keys, (value for step in choice for value in step), strict=True))


def options(point: Mapping[str, Any], run: int) -> list[str]:
    return [f"--run={run}", *(f"--set={key}={to_yaml(value, inline=True)}" for key, value in point.items())]


def command(scenario: str, point: Mapping[str, Any], run: int) -> str:
    return shlex.join(["simulate", scenario, *options(point, run)])
