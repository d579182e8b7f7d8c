"""Linear estimation of a parameter b from y_i = C_i b + v_i. Equations are Varagnolo's (2011), chapter 1."""

from nodes.parametric.guarantees import g1, g1_all, g1_mean, g2, g3, g4, variance_ratios
from nodes.parametric.model import Model

__all__ = ["Model", "g1", "g1_all", "g1_mean", "g2", "g3", "g4", "variance_ratios"]
