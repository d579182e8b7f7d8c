"""Networks from the simulation files of Cooja, the simulator of Contiki."""

import logging
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Any, NoReturn
from xml.etree.ElementTree import Element

import numpy as np
from pydantic import Field

from simulator.base.errors import BadKey
from simulator.base.settings import InputFile
from simulator.network.channel import Channel
from simulator.network.layout import Layout, Topology, quality_within
from simulator.network.measured import FARTHEST, from_rows, link_within, unlinked
from simulator.tables import understood
from simulator.tables.sources import read_xml

log = logging.getLogger("motesim")
RANGE = 50.0  # metres, Cooja's default


class Cooja(Topology):
    """The motes of a Cooja simulation, linked by its range and success ratios."""

    file: InputFile = Field(description="A `.csc` file, relative to the scenario.")
    range: float | None = Field(None, gt=0, description="In metres. Default: the file's, else 50.")

    def lay_out(self, rng: np.random.Generator) -> Layout:
        sites, medium = self._read()
        model = (medium.text or "").strip().rpartition(".")[2]
        if model == "DirectedGraphMedium" and self.range is None:
            return self._listed_links(sites, medium)
        reach = self.range or self._number(medium, "transmitting_range", RANGE)
        sent, received = (self._number(medium, f"success_ratio_{end}", 1.0) for end in ("tx", "rx"))
        if not (reach > 0 and 0 <= sent <= 1 and 0 <= received <= 1):
            self._fail("the range must be above 0, and the success ratios from 0 to 1")
        if model not in ("", "UDGM"):
            log.warning(
                "%s: its medium is %s, but links follow UDGM, within %g m", self.file.name, model, reach
            )
        understood.tell(
            f"{self.file.name}: a range of {reach:g} m, success ratios {sent:g} (TX) and {received:g} (RX)"
        )
        points: Any = sites.positions
        layout, success = link_within(sites, points, reach), (sent, sent * received)
        lengths = np.linalg.norm(points[layout.source] - points[layout.target], axis=1)
        return replace(
            layout, quality=quality_within(np.minimum(lengths, reach), reach, success), success=success
        )

    def lay_out_in(self, channel: Channel, rng: np.random.Generator) -> Layout:
        return channel.link(self._read()[0])

    def _read(self) -> tuple[Layout, Element]:
        """The motes without links, and the radio medium."""
        root = read_xml(self.file)
        motes = [mote for part in root.iter("simulation") for mote in part.iter("mote") if len(mote)]
        if not motes:
            self._fail("it has no <mote> within <simulation>")
        points = np.array([self._position(mote, index) for index, mote in enumerate(motes, 1)])
        ids = [
            mote.findtext("interface_config/id", "").strip() or str(at) for at, mote in enumerate(motes, 1)
        ]
        for name in [name for name, count in Counter(ids).items() if count > 1][:1]:
            self._fail(f"several motes have the id {name}")
        medium = root.find(".//radiomedium")
        sites = unlinked(ids, points if np.ptp(points[:, 2]) else points[:, :2])
        return sites, Element("radiomedium") if medium is None else medium

    def _position(self, mote: Element, index: int) -> list[float]:
        """Since 2022 Cooja writes it as attributes."""
        place = mote.find("interface_config/pos")
        texts = [
            mote.findtext(f"interface_config/{axis}") if place is None else place.get(axis) for axis in "xyz"
        ]
        if texts[0] is None or texts[1] is None:
            self._fail(f"mote number {index} has no position")
        return [
            self._parse(text or "0" * (axis == "z"), axis) for axis, text in zip("xyz", texts, strict=True)
        ]

    def _listed_links(self, sites: Layout, medium: Element) -> Layout:
        ids, edges = sites.ids or [], medium.findall("edge")
        index = {name: node for node, name in enumerate(ids)}
        ends = [edge.findtext(end, "").strip() for edge in edges for end in ("source", "dest/radio")]
        for name in (name for name in ends if name not in index):
            self._fail(f"an <edge> ends at {name!r}, which is no mote's id")
        pairs = np.array([index[name] for name in ends], int).reshape(-1, 2)
        quality = np.array([self._number(edge, "dest/ratio", 1.0) for edge in edges])
        links = from_rows(ids, pairs, quality, True, lambda _, problem: self._fail(problem.rstrip(".")))
        return replace(links, positions=sites.positions, surveyed=True)

    def _number(self, parent: Element, tag: str, default: float) -> float:
        return self._parse(parent.findtext(tag, str(default)), tag)

    def _parse(self, text: str, tag: str) -> float:
        with suppress(ValueError):
            if abs(number := float(text)) < FARTHEST:
                return number
        self._fail(f"<{tag}> must hold a number (found {text[:60]!r})")

    def _fail(self, problem: str) -> NoReturn:
        raise BadKey("file", f"{self.file}: {problem}.")
