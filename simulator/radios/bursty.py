"""Gilbert-Elliott loss, in continuous time so that a quiet link still recovers."""

import math

import numpy as np
from pydantic import Field

from simulator.base.events import BURST
from simulator.base.settings import Duration
from simulator.engine.frames import count_dropped, hear
from simulator.engine.jit.indexing import part
from simulator.engine.state import World
from simulator.network.network import Network
from simulator.plugins.radio import RadioState
from simulator.radios.lossy import BAD, BAD_LOSS, GOOD, Lossy, lose_copies

LOOKED_AT, WAS_BAD = 1, 2  # in world.radio_links


class Bursty(Lossy):
    """As `lossy`, but each one-way link also has bad spells, of exponential length."""

    good: Duration = Field(20.0, gt=0, description="Mean length of a good spell.")
    bad: Duration = Field(5.0, gt=0, description="Mean length of a bad spell.")
    bad_loss: float = Field(1.0, ge=0, le=1, description="Chance of loss in a bad spell, on top of `loss`.")

    def delivery(self) -> float:
        return super().delivery() * (1 - self.bad_loss * self.bad / (self.good + self.bad))

    def outage(self) -> float:
        return self.bad * (self.bad_loss > 0)

    def prepare(self, network: Network, rng: np.random.Generator) -> RadioState:
        state, links = super().prepare(network, rng), np.zeros((len(network.target), 3))
        state.settings[[GOOD, BAD, BAD_LOSS]] = self.good, self.bad, self.bad_loss
        links[:, : state.links.shape[1]] = state.links
        links[:, LOOKED_AT] = -math.inf  # so the first look finds the stationary law
        return RadioState(state.settings, links=links)

    @staticmethod
    def occur(world: World, kind: int, index: int) -> bool:
        radio, status, frame = world.radio, world.status[0], world.frames[index]
        lose_copies(world, frame)
        survivors, status.heard = status.heard, 0
        share, forgetting = radio[BAD] / (radio[GOOD] + radio[BAD]), 1 / radio[GOOD] + 1 / radio[BAD]
        for link in part(world.heard, 0, survivors):
            spell = world.radio_links[link]
            memory = math.exp((spell[LOOKED_AT] - status.now) * forgetting)
            spell[WAS_BAD] = world.channel_rng.random() < share + (spell[WAS_BAD] - share) * memory
            spell[LOOKED_AT] = status.now
            if spell[WAS_BAD] and world.channel_rng.random() < radio[BAD_LOSS]:
                count_dropped(world, frame, link, BURST)
            else:
                hear(world, link)
        return True
