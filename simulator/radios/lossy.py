"""Independent loss at each receiver, after a delay drawn once for each transmission."""

import math
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Discriminator, Field, Tag

from simulator.engine.events import schedule
from simulator.engine.frames import count_dropped, count_sent
from simulator.engine.state import LOSS, RADIO, WEAK_LINK, Array, World
from simulator.network.network import Network
from simulator.radios.base import Radio
from simulator.scenario.settings import Duration, Settings

# IEEE 802.15.4 wraps up to 116 bytes in 6 of PHY and 11 of MAC. A longer frame is lost as a whole.
FRAME_PAYLOAD, FRAME_OVERHEAD = 116, 17
FIXED_DELAY, MEAN_DELAY, JITTER, COPIES_PER_NAT, UNTIL_LOSS, HAS_QUALITY = range(6)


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
    delay: Delay = Field(0.002, description="Time to arrival, or `{kind: exponential, mean: ...}`.")
    jitter: Duration = Field(0.0, description="A further delay, uniform between zero and this.")

    def _delays(self) -> tuple[float, float]:
        return (0.0, self.delay.mean) if isinstance(self.delay, ExponentialDelay) else (self.delay, 0.0)

    def delivery(self) -> float:
        return 1 - self.loss

    def latency(self) -> float:
        return sum(self._delays()) + self.jitter

    def prepare(self, network: Network, rng: np.random.Generator) -> Array:
        # The number of copies before the next loss is geometric: floor(exponential / -log(1 - loss)).
        scale = math.inf if self.loss == 0 else 0.0 if self.loss == 1 else -1 / math.log1p(-self.loss)
        first_gap = scale * rng.standard_exponential()
        return np.array([*self._delays(), self.jitter, scale, first_gap, (network.quality < 1).any()])

    @staticmethod
    def transmit(world: World, index: int) -> None:
        radio, frame = world.radio, world.frames[index]
        frame.bytes += FRAME_OVERHEAD * ((frame.bytes + FRAME_PAYLOAD - 1) // FRAME_PAYLOAD)
        count_sent(world, frame)
        delay = radio[FIXED_DELAY]
        if radio[MEAN_DELAY] > 0:
            delay += radio[MEAN_DELAY] * world.channel_rng.standard_exponential()
        if radio[JITTER] > 0:
            delay += radio[JITTER] * world.channel_rng.random()
        schedule(world, delay, RADIO, index)

    @staticmethod
    def occur(world: World, kind: int, index: int) -> bool:
        radio, frame = world.radio, world.frames[index]
        until_loss, has_quality, heard = radio[UNTIL_LOSS], radio[HAS_QUALITY] > 0, 0
        for link in range(frame.first, frame.last):
            if has_quality and world.channel_rng.random() >= world.quality[link]:
                count_dropped(world, frame, link, WEAK_LINK)
            elif until_loss < 1:
                count_dropped(world, frame, link, LOSS)
                until_loss = radio[COPIES_PER_NAT] * world.channel_rng.standard_exponential()
            else:
                until_loss -= 1
                world.heard[heard] = link
                heard += 1
        radio[UNTIL_LOSS], world.status[0].heard = until_loss, heard
        return True
