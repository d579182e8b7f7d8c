"""Kernels on points in up to three dimensions. Points are rows."""

from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.spatial.distance import cdist

from simulator import BadKey, Floats, Settings

Covariance = Callable[[Floats, Floats], Floats]


class Kind(Settings):
    """A block for which a bare name stands for its kind."""

    @model_validator(mode="before")
    @classmethod
    def _bare_name(cls, given: Any) -> Any:
        return {"kind": given} if isinstance(given, str) else given

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: Any) -> Any:
        schema = handler(core_schema)
        block = handler.resolve_ref_schema(schema)
        kinds = "|".join(block["properties"]["kind"]["enum"])
        block |= {"type": ["object", "string"], "pattern": f"^({kinds})$"}
        return schema


class Kernel(Kind):
    """How alike the field is at two points."""

    kind: Literal["gaussian", "laplacian", "spline"] = Field(
        "gaussian", description="`spline` is the stable spline."
    )
    length: float | None = Field(
        None,
        gt=0,
        description="In the sites' unit. Default: chosen by the nodes for `data`, else 1/10 of the domain.",
    )
    beta: float | None = Field(
        None, gt=0, description="The stable spline's rate of decay, in place of `length`."
    )

    @model_validator(mode="after")
    def _one_scale(self) -> Self:
        wrong, right = ("length", "beta") if self.kind == "spline" else ("beta", "length")
        if getattr(self, wrong) is not None:
            raise BadKey(wrong, f"the {self.kind} kernel takes {right} instead")
        return self

    def scaled_to(self, side: float) -> "Kernel":
        """With the default scale for a domain of this side."""
        if self.kind == "spline":
            return self.model_copy(update={"beta": self.beta or 5 / side})
        return self.model_copy(update={"length": self.length or side / 10})

    @property
    def lacks_length(self) -> bool:
        return self.kind != "spline" and self.length is None

    @property
    def separable(self) -> bool:
        """Whether it is the product of one kernel for each axis."""
        return self.kind != "laplacian"

    def __call__(self, ones: Floats, others: Floats) -> Floats:
        """Equations 2.12 to 2.14. The last is printed with min and max exchanged."""
        scale = self.length or self.beta
        if scale is None:
            raise ValueError("give the kernel its length or beta")
        if self.kind == "gaussian":
            return np.exp(cdist(ones, others, "sqeuclidean") / (-2 * scale**2))
        if self.kind == "laplacian":
            return np.exp(cdist(ones, others) / -scale)
        first, second = np.exp(-scale * ones)[:, None], np.exp(-scale * others)[None]
        late, early = np.minimum(first, second), np.maximum(first, second)
        return np.prod(late**2 / 2 * (early - late / 3), axis=-1)


def expand(kernel: Covariance, points: Floats, centres: Floats, weights: Floats) -> Floats:
    """At each point, the weighted sum of kernels around the centres. Strips keep the memory small."""
    strips = np.array_split(points, 1 + len(points) * len(centres) // 1_500_000)
    return np.concatenate([kernel(strip, centres) @ weights for strip in strips])
