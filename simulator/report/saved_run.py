"""A single run, read back from its folder."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from simulator.base.arrays import Array, Table
from simulator.output.folder import REPLAY
from simulator.output.tables import as_text, read_table

MOST_ROWS = 20_000  # of nodes.csv; of a larger network, only the replay's nodes are read


class SavedRun:
    """A sample from release 0.1 has only some of the arrays, and no `about`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.summary: dict[str, Any] = json.loads((folder / "summary.json").read_bytes())
        with np.load(folder / REPLAY) as file:
            self.sample: dict[str, Array] = dict(file)
        self.ids = self.sample.pop("ids").tobytes().decode().split("\0")
        self.about = json.loads(self.sample.pop("about").tobytes()) if "about" in self.sample else {}
        self.placed = self.about.get("placed", "positions" in self.sample)
        if "positions" not in self.sample:
            from simulator.output.arrangement import arrange_pairs

            self.sample["positions"] = arrange_pairs(len(self.ids), self.sample["links"]).astype(np.float32)

    @cached_property
    def nodes(self) -> Table:
        path, rows = self.folder / "nodes.csv", None
        if self.summary["nodes"] > MOST_ROWS:
            options = csv.ConvertOptions(include_columns=["id"], column_types={"id": pa.string()})
            ids = csv.read_csv(path, None, csv.ParseOptions(newlines_in_values=True), options)[
                "id"
            ].to_pylist()
            wanted = set(map(as_text, self.ids))
            rows = np.flatnonzero([name in wanted for name in ids])
        table = read_table(path, ["id"], rows)
        if len(table["id"]) == len(self.ids):  # the CSV cannot tell the id =1 from the id '=1
            table["id"] = np.array(self.ids, object)
        return table

    @cached_property
    def row_of(self) -> Array:
        """For each node of the replay, its row of `nodes`."""
        rows = {name: row for row, name in enumerate(self.nodes["id"].tolist())}
        return np.array([rows[name] for name in self.ids], np.int32)

    @cached_property
    def history(self) -> Table:
        history = read_table(self.folder / "history.csv")
        in_phase = ~np.isnan(history["phase"].astype(float))
        return {"tolerance": np.where(in_phase, self.sample["tolerance"], np.nan)} | history
