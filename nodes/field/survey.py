"""The sites, the readings and the true field.

A sensor's reading has a row (coordinates, value) for each measurement, or is None.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nodes.field.basis import eigenbasis, inside
from nodes.field.keys import FieldKeys, SiteFile
from nodes.field.measures import Measure, draw_sites
from nodes.shared import rows_by_node
from simulator import BadKey, Deployment, Floats

SINES = 100
PRIOR_MODES = 400
MOST_GRID = 101


class Survey(NamedTuple):
    domain: Floats  # a row (low, high) for each axis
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
        nodes, sites = np.arange(deployment.size), positions_of(keys, deployment, "sites")
        homes = sites
    domain = domain_of(keys, None if homes is None else np.vstack([sites, homes]))
    if homes is None:
        law = keys.sites if isinstance(keys.sites, Measure) else keys.law
        nodes, sites = draw_sites(keys.reading_range, keys.walk, law, domain, for_sites, deployment.size)
        homes = sites[np.searchsorted(nodes, np.arange(deployment.size))]
    everywhere, owners = np.vstack([sites, homes]), np.r_[nodes, np.arange(deployment.size)]
    for row in np.flatnonzero(~inside(domain, everywhere) & ~np.isnan(everywhere[:, 0])):
        problem = f"node {deployment.ids[owners[row]]} has a site outside it, at {everywhere[row].tolist()}"
        raise BadKey("domain", f"{problem}. Widen it, or leave it out to get the box around the sites.")

    truth = None
    if not keys.data:
        truth = sines(domain, for_truth) if keys.truth == "sines" else _prior_draw(keys, domain, for_truth)
        values = truth(sites) + for_noise.normal(0, keys.noise / keys.repeats**0.5, len(sites))
    return Survey(
        domain,
        rows_by_node(nodes, np.column_stack([sites, values]), deployment.size),
        homes,
        truth,
        from_file,
    )


def positions_of(keys: FieldKeys, deployment: Deployment, key: str) -> Floats:
    if deployment.positions is None:
        raise BadKey(key, "this network has no positions. Use one that has, or give the sites in a table.")
    given = None if keys.domain is None else np.size(keys.domain) // 2
    usual = 3 if keys.data and np.ptp(deployment.positions[:, -1]) > 0 else 2
    return deployment.positions[:, : keys.dimension or given or usual]


def site_columns(data: SiteFile, deployment: Deployment) -> dict[str, int | str]:
    axes = {
        name: column for name, column in (("x", data.x), ("y", data.y), ("z", data.z)) if column is not None
    }
    if not axes and not deployment.surveyed:
        raise BadKey("data.x", "the network has no real positions. Name the sites' columns with x, y and z.")
    return axes


def _from_table(
    keys: FieldKeys, data: SiteFile, deployment: Deployment
) -> tuple[Floats, Floats, Floats, Floats]:
    axes = site_columns(data, deployment)
    nodes, rows = deployment.read_rows(data, axes | data.value_columns())
    if not axes:
        homes = positions_of(keys, deployment, "data")
        return nodes, homes[nodes], rows[:, -1], homes
    homes = np.full((deployment.size, len(axes)), np.nan)
    holders, first = np.unique(nodes, return_index=True)
    homes[holders] = rows[first, :-1]
    return nodes, rows[:, :-1], rows[:, -1], homes


def domain_of(keys: FieldKeys, sites: Floats | None) -> Floats:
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
    if len(domain) > 3 or (domain[:, 0] >= domain[:, 1]).any():
        raise BadKey("domain", "give one to three axes, each with its low end below its high end")
    for wanted in (keys.dimension, None if sites is None else sites.shape[1]):
        if wanted not in (None, len(domain)):
            key = "dimension" if keys.domain is None else "domain"
            raise BadKey(
                key, f"the sites, domain and dimension disagree: {wanted} axes against {len(domain)}"
            )
    kernel = keys.kernel.scaled_to(longest_side(domain))
    if kernel.beta and not 0 <= kernel.beta * domain[:, 0].min() <= kernel.beta * domain[:, 0].max() < 50:
        raise BadKey(
            "kernel", "the stable spline decays from 0, so the domain must start at or just after it"
        )
    if len(domain) == 3 and (keys.grid or 0) > MOST_GRID:
        raise BadKey("grid", f"may be at most {MOST_GRID} in three dimensions. Lower it.")
    return domain


def longest_side(domain: Floats) -> float:
    return float(np.ptp(domain, axis=1).max())


def sines(domain: Floats, rng: np.random.Generator) -> Callable[[Floats], Floats]:
    """The random field of section 2.2.2, stretched over the domain, and its like in more dimensions."""
    amplitudes, flat = rng.normal(0, 0.1, SINES), len(domain) == 1
    frequencies = rng.uniform(0, 25, (1, SINES)) if flat else rng.uniform(-8, 8, (len(domain), SINES))
    phases = 0 if flat else rng.uniform(0, 2 * np.pi, SINES)
    return lambda points: (
        np.sin((points - domain[:, 0]) / np.ptp(domain, axis=1) @ frequencies + phases) @ amplitudes
    )


def _prior_draw(keys: FieldKeys, domain: Floats, rng: np.random.Generator) -> Callable[[Floats], Floats]:
    full = eigenbasis(keys.kernel.scaled_to(longest_side(domain)), keys.law, domain, PRIOR_MODES)
    coefficients = np.sqrt(full.eigenvalues) * rng.standard_normal(len(full))
    return lambda points: full(points) @ coefficients
