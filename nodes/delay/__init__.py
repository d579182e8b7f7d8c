"""One signal and each sensor's delay, from uneven samples. Equations are Varagnolo's (2011), section 2.3."""

from nodes.delay.bases import SineBasis, SplineBasis
from nodes.delay.bridges import greedy_bridges, local_bridges, uncovered_link
from nodes.delay.fitting import Record, arrival_time, fit_alone, joint_fit
from nodes.delay.pairs import cross_correlation_delay, kernel_delay

__all__ = [
    "Record",
    "SineBasis",
    "SplineBasis",
    "arrival_time",
    "cross_correlation_delay",
    "fit_alone",
    "greedy_bridges",
    "joint_fit",
    "kernel_delay",
    "local_bridges",
    "uncovered_link",
]
