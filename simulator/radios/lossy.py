"""Independent loss at each receiver, after a delay drawn once for each transmission."""

import math
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Discriminator, Field, Tag

from simulator.base.arrays import Array
from simulator.base.errors import BadKey
from simulator.base.events import DROP, LOSS, WEAK_LINK
from simulator.base.settings import Duration, Settings
from simulator.engine.events import schedule
from simulator.engine.frames import count_dropped, count_sent
from simulator.engine.jit.indexing import part
from simulator.engine.state import RADIO, World
from simulator.engine.tracing import trace_frame
from simulator.network.network import Network
from simulator.plugins.radio import FRAME_OVERHEAD, FRAME_PAYLOAD, Radio, RadioState

# In world.radio. From FATES on, it says of each of the next few hundred copies whether it will be lost.
FIXED_DELAY, MEAN_DELAY, JITTER, COPIES_PER_NAT, HAS_QUALITY, HAS_EDGE, GOOD, BAD, BAD_LOSS = range(9)
NEXT_FATE, FATES = range(9, 11)
DRAWN_AHEAD = 512
EDGE_CHANCE = 0  # in world.radio_links


class ExponentialDelay(Settings):
    kind: Literal["exponential"]
    mean: Duration = Field(description="Mean delay.")


def _delay_form(value: Any) -> str:
    return "<drawn>" if isinstance(value, dict | ExponentialDelay) else "<fixed>"


Delay = Annotated[
    Annotated[Duration, Tag("<fixed>")] | Annotated[ExponentialDelay, Tag("<drawn>")],
    Discriminator(_delay_form),
]


class Lossy(Radio):
    """Each receiver loses each frame independently. There are no collisions."""

    loss: float = Field(0.0, ge=0, le=1, description="Chance that a receiver misses a frame, from 0 to 1.")
    edge_loss: float = Field(
        0.0,
        ge=0,
        le=1,
        description="A further chance of loss at full range, which grows with distance squared.",
    )
    delay: Delay = Field(0.002, description="Time to arrival, or `{kind: exponential, mean: ...}`.")
    jitter: Duration = Field(0.0, description="A further delay, uniform between zero and this.")

    def _delays(self) -> tuple[float, float]:
        return (0.0, self.delay.mean) if isinstance(self.delay, ExponentialDelay) else (self.delay, 0.0)

    def delivery(self) -> float:
        return (1 - self.loss) * (1 - min(self.edge_loss, 0.99))

    def latency(self) -> float:
        return sum(self._delays()) + self.jitter

    def check(self, network: Network) -> None:
        if self.edge_loss and network.positions is None:
            raise BadKey(
                "edge_loss", "this network has no positions, so its links have no length. Remove it."
            )

    def prepare(self, network: Network, rng: np.random.Generator) -> RadioState:
        settings = np.zeros(FATES + DRAWN_AHEAD + 2 * network.audible.max())
        scale = math.inf if self.loss == 0 else 0.0 if self.loss == 1 else -1 / math.log1p(-self.loss)
        settings[:GOOD] = *self._delays(), self.jitter, scale, (network.quality < 1).any(), self.edge_loss
        settings[NEXT_FATE] = len(settings)
        state = RadioState(settings, links=np.ones((len(network.target), int(self.edge_loss > 0))))
        if self.edge_loss:
            self.moved(state, network, network.lengths(network.positions))
        return state

    def moved(self, state: RadioState, network: Network, lengths: Array) -> None:
        """As in Cooja's unit disk model."""
        if self.edge_loss:
            reach = network.range or lengths.max(initial=0.0) or 1.0
            state.links[:, EDGE_CHANCE] = 1 - self.edge_loss * (lengths / reach) ** 2

    @staticmethod
    def transmit(world: World, index: int) -> None:
        radio, frame = world.radio, world.frames[index]
        frame.bytes += FRAME_OVERHEAD * (
            1 if frame.bytes <= FRAME_PAYLOAD else -(-frame.bytes // FRAME_PAYLOAD)
        )
        count_sent(world, frame)
        delay = radio[FIXED_DELAY]
        if radio[MEAN_DELAY] > 0:
            delay += radio[MEAN_DELAY] * world.channel_rng.standard_exponential()
        if radio[JITTER] > 0:
            delay += radio[JITTER] * world.channel_rng.random()
        schedule(world, delay, RADIO, index)

    @staticmethod
    def occur(world: World, kind: int, index: int) -> bool:
        lose_copies(world, world.frames[index])
        return True


def lose_copies(world: World, frame: Any) -> None:
    """Leave in `world.heard` the links on which the frame gets through."""
    radio, status, copies = world.radio, world.status[0], frame.last - frame.first
    if radio[NEXT_FATE] + copies > len(radio):
        _draw_fates(world)
    fates = part(radio, int(radio[NEXT_FATE]), copies)
    radio[NEXT_FATE] += copies
    drops, heard = part(world.drops[LOSS], frame.first, copies), 0
    uneven = status.changing or radio[HAS_QUALITY] > 0
    if copies == 1 or uneven or radio[HAS_EDGE]:
        for copy in range(copies):
            link, rng = frame.first + copy, world.channel_rng
            if uneven and rng.random() >= world.quality[link]:
                count_dropped(world, frame, link, WEAK_LINK)
            elif fates[copy] or (radio[HAS_EDGE] and rng.random() >= world.radio_links[link, EDGE_CHANCE]):
                count_dropped(world, frame, link, LOSS)
            else:
                world.heard[heard] = link
                heard += 1
    else:
        for copy in range(copies):  # without a branch, which the processor could not predict
            world.heard[heard] = frame.first + copy
            heard += 1 - int(fates[copy])
            drops[copy] += int(fates[copy])
        for copy in range(copies if status.tracing else 0):
            if fates[copy]:
                trace_frame(world, DROP, frame, frame.first + copy, LOSS)
    status.heard = heard


def _draw_fates(world: World) -> None:
    """The number of copies before the next loss is geometric: floor(exponential / -log(1 - loss))."""
    radio = world.radio
    radio[NEXT_FATE], place = FATES, FATES - 1
    part(radio, FATES, len(radio) - FATES)[:] = 0.0
    while True:
        gap = radio[COPIES_PER_NAT] * world.channel_rng.standard_exponential()
        if not gap < len(radio) - 1 - place:
            return
        place += 1 + int(gap)
        radio[place] = 1.0
