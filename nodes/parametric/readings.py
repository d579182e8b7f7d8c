"""Draws or reads what each sensor holds.

In Cases I and II a reading is (y, noise variance), and all know C. In Case III it is the whitened [C y],
cut down to E rows. That drops the residuals, so real readings are also kept whole, as rows [C y 1/noise].
"""

from typing import Any, NamedTuple

import numpy as np

from nodes.parametric.keys import ModelKeys, NoiseRange, OneSensor, RegressionFile
from nodes.parametric.model import stack, whiten
from nodes.shared import rows_by_node
from simulator import BadKey, Deployment, Floats

LARGEST = 1e100  # of a real reading or regressor, whose square must not overflow


class Truth(NamedTuple):
    parameter: Floats | None  # unknown for real readings
    matrix: Floats | None  # C, if all sensors share it
    whole: Any = None  # for each node: its real reading as `pooling` takes it


def draw_model(keys: ModelKeys, deployment: Deployment) -> tuple[Floats, Floats, Floats]:
    """The parameter, each node's noise level, and C: one that all share, or one for each node."""
    size, rng, count = deployment.size, deployment.rng, keys.dimension
    for key in ("noise", "sensors"):
        if isinstance(each := getattr(keys, key), list) and len(each) != size:
            raise BadKey(
                key, f"lists {len(each)} sensors, but the network has {size} nodes. Make them agree."
            )
    # Streams of their own, so that networks of different sizes share the parameter and the matrix.
    for_parameter, for_matrix, for_levels = rng.spawn(3)
    drawn = keys.prior_mean + np.linalg.cholesky(keys.prior_covariance) @ for_parameter.standard_normal(count)
    parameter = drawn if keys.parameter is None else np.zeros(count) + keys.parameter
    shape = (keys.shared_rows, count)
    if keys.matrix or keys.real:
        matrix = np.array(keys.matrix or np.eye(count))
    else:
        matrix = for_matrix.standard_normal((size, *shape) if keys.chosen_case == "III" else shape)
    return parameter, _noise_levels(keys, size, for_levels), matrix


def make_readings(keys: ModelKeys, deployment: Deployment, pools: bool) -> tuple[Any, Truth]:
    """If the nodes pool their rows, they hold them whole."""
    size, rng, real = deployment.size, deployment.rng, keys.real
    parameter, levels, matrix = draw_model(keys, deployment)
    known = None if real and keys.parameter is None else parameter
    if keys.data and keys.regresses:
        return _held(keys, _regression_rows(keys.data, deployment, levels), known, pools)

    matrices = np.broadcast_to(matrix, (size, *matrix.shape[-2:]))
    if keys.least_case == "III" and keys.sensors:
        sensors = zip(keys.sensors, matrices, levels, strict=True)
        own = [_own_rows(*sensor, parameter, rng) for sensor in sensors]
        return (
            _held(keys, list(map(_weighted, own)), known, pools) if real else (stack(own), Truth(known, None))
        )

    if keys.data:
        values = deployment.read(keys.data).reshape(size, -1)
    elif keys.sensors and real:
        values = np.array([np.atleast_1d(sensor.reading or 0.0) for sensor in keys.sensors])
    else:
        values = matrices @ parameter + levels[:, None] * rng.standard_normal((size, keys.shared_rows))
    if real:
        _check_size(keys, values)
    if keys.chosen_case == "III" and not pools:
        readings = np.dstack([matrices, values]) / levels[:, None, None]
        readings[np.isnan(values[:, 0])] = np.nan
        return readings, Truth(known, None, list(map(_weighted, readings)) if real else None)
    readings = np.column_stack([values, levels**2])
    readings[np.isnan(values[:, 0])] = np.nan
    return readings, Truth(known, matrix, readings if real else None)


def _weighted(whitened: Floats) -> Floats:
    return np.column_stack([whitened, np.ones(len(whitened))])


def _check_size(keys: ModelKeys, values: Floats) -> None:
    if (np.abs(values) > LARGEST).any():
        key, found = "data" if keys.data else "sensors", np.nanmax(np.abs(values))
        raise BadKey(key, f"holds {found:g}, and the limit is {LARGEST:g}. Use a larger unit.")


def _held(keys: ModelKeys, whole: list[Any], parameter: Floats | None, pools: bool) -> tuple[Any, Truth]:
    holders = [node for node, rows in enumerate(whole) if rows is not None]
    _check_size(keys, np.concatenate([whole[node] for node in holders]))
    if pools:
        return whole, Truth(parameter, None, whole)
    short = as_rows([whole[node] for node in holders], None)
    readings = np.full((len(whole), *short.shape[1:]), np.nan)
    readings[holders] = short
    return readings, Truth(parameter, None, whole)


def as_rows(readings: Floats | list[Floats], matrix: Floats | None) -> Floats:
    """The whitened rows of readings of any case. A list holds whole ones."""
    if isinstance(readings, list):
        return stack([rows[:, :-1] * rows[:, -1:] for rows in readings])
    if matrix is None:
        return readings
    matrices = np.broadcast_to(matrix, (len(readings), *matrix.shape))
    return np.dstack([matrices, readings[:, :-1]]) / np.sqrt(readings[:, -1, None, None])


def _noise_levels(keys: ModelKeys, size: int, rng: np.random.Generator) -> Floats:
    if isinstance(keys.noise, NoiseRange):
        levels = np.exp(rng.uniform(np.log(keys.noise.low), np.log(keys.noise.high), size))
    else:
        levels = np.zeros(size) + (keys.noise or 1.0)
    for node, sensor in enumerate(keys.sensors or ()):
        if isinstance(sensor.noise, float):
            levels[node] = sensor.noise
    return levels


def _own_rows(
    sensor: OneSensor, usual: Floats, level: float, parameter: Floats, rng: np.random.Generator
) -> Floats:
    matrix = np.array(sensor.matrix or usual)
    noise = sensor.noise if isinstance(sensor.noise, list) else level**2
    if sensor.reading is not None:
        return whiten(matrix, noise, sensor.reading)
    rows = whiten(matrix, noise, matrix @ parameter)
    rows[:, -1] += rng.standard_normal(len(rows))
    return rows


def regressor_columns(data: RegressionFile) -> dict[str, int | str]:
    return {f"regressors.{index}": column for index, column in enumerate(data.regressors)}


def _regression_rows(data: RegressionFile, deployment: Deployment, levels: Floats) -> list[Floats | None]:
    nodes, rows = deployment.read_rows(data, regressor_columns(data) | data.value_columns())
    rows = np.column_stack([np.ones((len(rows), int(data.intercept))), rows, 1 / levels[nodes]])
    return rows_by_node(nodes, rows, deployment.size)
