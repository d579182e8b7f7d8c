"""Latitude and longitude as metres."""

import numpy as np

from simulator.base.arrays import Floats

EQUATOR, ECCENTRICITY_SQUARED = 6_378_137.0, 6.69437999014e-3  # WGS 84


def east_north_up(latitude: Floats, longitude: Floats, height: Floats | float = 0.0) -> Floats:
    """From degrees. The axes are those at the points' centre, and distances are straight lines."""
    north, east = np.radians(latitude), np.radians(longitude)
    up = np.column_stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])
    radius = EQUATOR / np.sqrt(1 - ECCENTRICITY_SQUARED * np.sin(north) ** 2)
    points = up * (radius + height)[:, None]
    points[:, 2] -= ECCENTRICITY_SQUARED * radius * up[:, 2]
    x, y, z = up.mean(axis=0)
    north, east = np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)
    eastward = np.array([-np.sin(east), np.cos(east), 0])
    upward = np.array([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])
    return (points - points.mean(axis=0)) @ np.column_stack([eastward, np.cross(upward, eastward), upward])
