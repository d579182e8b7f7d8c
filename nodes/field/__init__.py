"""Kernel regression of a field. Equations are those of Varagnolo (2011), chapter 2."""

from nodes.field.basis import Basis, eigenbasis
from nodes.field.estimators import consistency_bound
from nodes.field.kernels import Kernel
from nodes.field.measures import Measure

__all__ = ["Basis", "Kernel", "Measure", "consistency_bound", "eigenbasis"]
