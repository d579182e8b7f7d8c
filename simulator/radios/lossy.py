"""Independent loss at each receiver, after a delay drawn once for each transmission."""

import math
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Discriminator, Field, Tag

from simulator.base.arrays import Array
from simulator.base.errors import BadKey
from simulator.base.events import DROP, LOSS, WEAK_LINK
from simulator.base.settings import Duration, Settings
from simulator.engine.events import schedule
from simulator.engine.frames import count_dropped, count_sent
from simulator.engine.jit.indexing import part
from simulator.engine.jit.inlining import rare
from simulator.engine.jit.named import named_state
from simulator.engine.state import RADIO, World
from simulator.engine.tracing import trace_frame
from simulator.network.network import Network
from simulator.plugins.radio import FRAME_OVERHEAD, FRAME_PAYLOAD, Radio, RadioState

# The head of world.radio. From FATES on, it says of each of the next few hundred copies if it will be lost.
FIELDS: dict[str, type] = {
    "fixed_delay": float,
    "mean_delay": float,
    "jitter": float,
    "copies_per_nat": float,
}
FIELDS |= {"has_quality": bool, "has_edge": bool, "next_fate": int}
FIELDS |= {"good": float, "bad": float, "bad_loss": float}  # for `bursty`
losses, edge = named_state(**FIELDS), named_state(chance=float)
FATES, DRAWN_AHEAD = len(losses.zeros()), 512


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

    settles_at_once: ClassVar[bool] = True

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

    def check_network(self, network: Network) -> None:
        if self.edge_loss and network.positions is None:
            raise BadKey(
                "edge_loss", "this network has no positions, so its links have no length. Remove it."
            )

    def prepare(self, network: Network, rng: np.random.Generator) -> RadioState:
        settings = np.zeros(FATES + DRAWN_AHEAD + 2 * network.audible.max())
        scale = math.inf if self.loss == 0 else 0.0 if self.loss == 1 else -1 / math.log1p(-self.loss)
        keys = losses(settings)
        keys.fixed_delay, keys.mean_delay = self._delays()
        keys.jitter, keys.copies_per_nat, keys.next_fate = self.jitter, scale, len(settings)
        keys.has_quality, keys.has_edge = (network.quality < 1).any(), self.edge_loss > 0
        state = RadioState(settings, links=np.ones((len(network.target), int(self.edge_loss > 0))))
        if self.edge_loss:
            self.moved(state, network, network.lengths(network.positions))
        return state

    def moved(self, state: RadioState, network: Network, lengths: Array) -> None:
        """As in Cooja's unit disk model."""
        if self.edge_loss:
            reach = network.range or lengths.max(initial=0.0) or 1.0
            edge(state.links).chance = 1 - self.edge_loss * (lengths / reach) ** 2

    @staticmethod
    def transmit(world: World, index: int) -> None:
        keys, frame = losses(world.radio), world.frames[index]
        frame.bytes += FRAME_OVERHEAD * (
            1 if frame.bytes <= FRAME_PAYLOAD else -(-frame.bytes // FRAME_PAYLOAD)
        )
        count_sent(world, frame)
        delay = keys.fixed_delay
        if keys.mean_delay > 0:
            delay += keys.mean_delay * world.channel_rng.standard_exponential()
        if keys.jitter > 0:
            delay += keys.jitter * world.channel_rng.random()
        schedule(world, delay, RADIO, index)

    @staticmethod
    def occur(world: World, kind: int, index: int) -> bool:
        lose_copies(world, world.frames[index])
        return True


def lose_copies(world: World, frame: Any) -> None:
    """Leave in `world.heard` the links on which the frame gets through."""
    radio, status, copies = world.radio, world.status[0], frame.last - frame.first
    keys = losses(radio)
    if keys.next_fate + copies > len(radio):
        _draw_fates(world)
    fates = part(radio, keys.next_fate, copies)
    keys.next_fate += copies
    drops, heard = part(world.drops[LOSS], frame.first, copies), 0
    uneven = status.changing or keys.has_quality
    if copies == 1 or uneven or keys.has_edge:
        for copy in range(copies):
            link, rng = frame.first + copy, world.channel_rng
            if uneven and rng.random() >= world.quality[link]:
                count_dropped(world, frame, link, WEAK_LINK)
            elif fates[copy] or (keys.has_edge and rng.random() >= edge(world.radio_links[link]).chance):
                count_dropped(world, frame, link, LOSS)
            else:
                world.heard[heard] = link
                heard += 1
    else:
        first = frame.first
        for copy in range(copies):  # without a branch, which the processor could not predict
            lost = int(fates[copy])
            world.heard[heard] = first + copy
            heard += 1 - lost
            drops[copy] += lost
        for copy in range(copies if status.tracing else 0):
            if fates[copy]:
                trace_frame(world, DROP, frame, frame.first + copy, LOSS)
    status.heard = heard


@rare
def _draw_fates(world: World) -> None:
    """The number of copies before the next loss is geometric: floor(exponential / -log(1 - loss))."""
    radio, keys = world.radio, losses(world.radio)
    keys.next_fate, place, scale = FATES, FATES - 1, keys.copies_per_nat
    part(radio, FATES, len(radio) - FATES)[:] = 0.0
    while True:
        gap = scale * world.channel_rng.standard_exponential()
        if not gap < len(radio) - 1 - place:
            return
        place += 1 + int(gap)
        radio[place] = 1.0
