"""Networks from a square table, with a row and a column for each node."""

from typing import Literal, NoReturn

import numpy as np
from pydantic import Field

from simulator.base.errors import BadKey
from simulator.network.channel import LOCK, reception_rate
from simulator.network.layout import Layout, Topology
from simulator.network.measured import from_rows
from simulator.network.testbeds import FAINTEST
from simulator.tables.keys import TableFile


class Matrix(TableFile, Topology):
    """A square table, with or without labels. Row i, column j is the link from i to j."""

    values: Literal["quality", "dbm"] = Field(
        "quality", description="Shares of frames delivered, from 0 to 1, or received power in dBm."
    )
    noise: float = Field(-95.4, ge=-130, le=-40, description="For `dbm`: the noise floor, in dBm.")

    def lay_out(self, rng: np.random.Generator) -> Layout:
        from simulator.tables.square import read_square  # Arrow is slow to import

        labels, pairs, table = read_square(self)
        values = table.numbers("file", may_be_empty=True)
        ids = labels or list(map(str, range(pairs.max(initial=0) + 1)))

        def fail(row: int, problem: str) -> NoReturn:
            table.fail("file", row, f"from {ids[pairs[row, 0]]} to {ids[pairs[row, 1]]}: {problem}")

        if self.values == "dbm":
            for row in np.flatnonzero(values >= 0)[:1].tolist():
                hint = f"If it means no link, add `missing: [{values[row]:g}]`."
                fail(row, f"received power lies below 0 dBm (found {values[row]:g}). {hint}")
            heard, decibels = values - self.noise > LOCK, values - self.noise
            values = np.zeros(len(values))
            values[heard] = reception_rate(decibels[heard])
            values[values < FAINTEST] = 0
        elif (values < 0).any():
            problem = f"{self.file.name} has values below 0, such as {np.nanmin(values):g}"
            raise BadKey("values", f"{problem}. Set `values: dbm`, or list the code under `missing`.")
        layout = from_rows(ids, pairs, values, True, fail)
        layout.ids = labels
        return layout
