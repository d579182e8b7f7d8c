"""The sites, the readings and the true field.

A sensor's reading has a row (coordinates, value) for each measurement, or is None.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nodes.field.basis import Basis, eigenbasis
from nodes.field.keys import FieldKeys, SiteFile
from nodes.field.measures import Measure
from nodes.shared import rows_by_node
from simulator import BadKey, Deployment, Floats

SINES = 100
MOST_MODES = 150  # for `basis: auto`
PRIOR_MODES = 400


class Survey(NamedTuple):
    basis: Basis
    readings: list[Floats | None]
    homes: Floats  # the site at which each node reports its fit; NaN if it has none
    truth: Callable[[Floats], Floats] | None
    from_file: bool


def survey(keys: FieldKeys, deployment: Deployment) -> Survey:
    for_truth, for_sites, for_noise = deployment.rng.spawn(3)
    from_file = keys.data is not None or (deployment.surveyed and keys.sites in ("auto", "network"))
    homes = None
    if keys.data:
        nodes, sites, values, homes = _from_table(keys, keys.data, deployment)
    elif from_file or keys.sites == "network":
        for key in keys.changed("readings", "walk"):
            raise BadKey(key, "needs drawn sites, and these are the nodes' positions. Set `sites: measure`.")
        nodes, sites = np.arange(deployment.size), _positions(keys, deployment, "sites")
        homes = sites
    basis = _basis(keys, None if homes is None else np.vstack([sites, homes]))
    if homes is None:
        law = keys.sites if isinstance(keys.sites, Measure) else keys.measure
        nodes, sites = draw_sites(keys, law, basis.domain, for_sites, deployment.size)
        homes = sites[np.searchsorted(nodes, np.arange(deployment.size))]
    everywhere, owners = np.vstack([sites, homes]), np.r_[nodes, np.arange(deployment.size)]
    for row in np.flatnonzero(~basis.contains(everywhere) & ~np.isnan(everywhere[:, 0])):
        problem = f"node {deployment.ids[owners[row]]} has a site outside it, at {everywhere[row].tolist()}"
        raise BadKey("domain", f"{problem}. Widen it, or leave it out to get the box around the sites.")

    truth = None
    if not keys.data:
        truth = _sines(basis.domain, for_truth) if keys.truth == "sines" else _prior_draw(basis, for_truth)
        values = truth(sites) + for_noise.normal(0, keys.noise / keys.repeats**0.5, len(sites))
    return Survey(
        basis, rows_by_node(nodes, np.column_stack([sites, values]), deployment.size), homes, truth, from_file
    )


def draw_sites(
    keys: FieldKeys, law: Measure, domain: Floats, rng: np.random.Generator, sensors: int
) -> tuple[Floats, Floats]:
    """The sensor and the site of each measurement."""
    fewest, most = keys.reading_range
    counts = rng.integers(fewest, most + 1, sensors)
    nodes = np.repeat(np.arange(sensors), counts)
    if keys.walk is None:
        return nodes, law.draw(rng, domain, len(nodes))
    return nodes, law.walk(rng, domain, sensors, most, keys.walk)[np.arange(most) < counts[:, None]]


def _positions(keys: FieldKeys, deployment: Deployment, key: str) -> Floats:
    if deployment.positions is None:
        raise BadKey(key, "this network has no positions. Use one that has, or give the sites in a table.")
    given = None if keys.domain is None else np.size(keys.domain) // 2
    return deployment.positions[:, : keys.dimension or given or 2]


def _from_table(
    keys: FieldKeys, data: SiteFile, deployment: Deployment
) -> tuple[Floats, Floats, Floats, Floats]:
    axes = {name: column for name, column in (("x", data.x), ("y", data.y)) if column is not None}
    if not axes and not deployment.surveyed:
        raise BadKey(
            "data.x", "the network has no real positions. Name the sites' columns with x, or x and y."
        )
    nodes, rows = deployment.read_rows(data, axes | data.value_columns())
    if not axes:
        homes = _positions(keys, deployment, "data")
        return nodes, homes[nodes], rows[:, -1], homes
    homes = np.full((deployment.size, len(axes)), np.nan)
    holders, first = np.unique(nodes, return_index=True)
    homes[holders] = rows[first, :-1]
    return nodes, rows[:, :-1], rows[:, -1], homes


def _basis(keys: FieldKeys, sites: Floats | None) -> Basis:
    if keys.domain is not None:
        domain = np.reshape(keys.domain, (-1, 2))
    elif sites is None:
        domain = np.array([[0.0, 1.0]] * (keys.dimension or 1))
    else:
        domain = np.column_stack([np.nanmin(sites, axis=0), np.nanmax(sites, axis=0)])
        # Sites on a line, or at one point, still need a box.
        domain[np.ptp(domain, axis=1) == 0, 1] += 1e-3 * (
            keys.kernel.length or np.ptp(domain, axis=1).max() or 1
        )
    if len(domain) > 2 or (domain[:, 0] >= domain[:, 1]).any():
        raise BadKey("domain", "give one or two axes, each with its low end below its high end")
    for wanted in (keys.dimension, None if sites is None else sites.shape[1]):
        if wanted not in (None, len(domain)):
            key = "dimension" if keys.domain is None else "domain"
            raise BadKey(
                key, f"the sites, domain and dimension disagree: {wanted} axes against {len(domain)}"
            )
    kernel = keys.kernel.scaled_to(float(np.ptp(domain, axis=1).max()))
    if kernel.beta and not 0 <= kernel.beta * domain[:, 0].min() <= kernel.beta * domain[:, 0].max() < 50:
        raise BadKey(
            "kernel", "the stable spline decays from 0, so the domain must start at or just after it"
        )
    return eigenbasis(kernel, keys.measure, domain, MOST_MODES if keys.basis == "auto" else keys.basis)


def _sines(domain: Floats, rng: np.random.Generator) -> Callable[[Floats], Floats]:
    """The random field of section 2.2.2, stretched over the domain, and its like in the plane."""
    amplitudes, flat = rng.normal(0, 0.1, SINES), len(domain) == 1
    frequencies = rng.uniform(0, 25, (1, SINES)) if flat else rng.uniform(-8, 8, (2, SINES))
    phases = 0 if flat else rng.uniform(0, 2 * np.pi, SINES)
    return lambda points: (
        np.sin((points - domain[:, 0]) / np.ptp(domain, axis=1) @ frequencies + phases) @ amplitudes
    )


def _prior_draw(basis: Basis, rng: np.random.Generator) -> Callable[[Floats], Floats]:
    full = eigenbasis(basis.kernel, basis.measure, basis.domain, PRIOR_MODES)
    coefficients = np.sqrt(full.eigenvalues) * rng.standard_normal(len(full))
    return lambda points: full(points) @ coefficients
