"""Gilbert-Elliott loss, in continuous time so that a quiet link still recovers."""

import math

import numpy as np
from pydantic import Field

from simulator.base.events import BURST
from simulator.base.settings import Duration
from simulator.engine.frames import count_dropped, hear
from simulator.engine.jit.indexing import part
from simulator.engine.jit.named import named_state
from simulator.engine.state import World
from simulator.network.network import Network
from simulator.plugins.radio import RadioState
from simulator.radios.lossy import Lossy, lose_copies, losses

spells = named_state(chance=float, looked_at=float, was_bad=bool)  # it extends `lossy`'s edge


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
        state, links = super().prepare(network, rng), spells.zeros(len(network.target))
        keys = losses(state.settings)
        keys.good, keys.bad, keys.bad_loss = self.good, self.bad, self.bad_loss
        links[:, : state.links.shape[1]] = state.links
        spells(links).looked_at = -math.inf  # so the first look finds the stationary law
        return RadioState(state.settings, links=links)

    @staticmethod
    def occur(world: World, kind: int, index: int) -> bool:
        keys, status, frame = losses(world.radio), world.status[0], world.frames[index]
        lose_copies(world, frame)
        survivors, status.heard = status.heard, 0
        share, forgetting = keys.bad / (keys.good + keys.bad), 1 / keys.good + 1 / keys.bad
        for link in part(world.heard, 0, survivors):
            spell = spells(world.radio_links[link])
            memory = math.exp((spell.looked_at - status.now) * forgetting)
            spell.was_bad = world.channel_rng.random() < share + (spell.was_bad - share) * memory
            spell.looked_at = status.now
            if spell.was_bad and world.channel_rng.random() < keys.bad_loss:
                count_dropped(world, frame, link, BURST)
            else:
                hear(world, link)
        return True
