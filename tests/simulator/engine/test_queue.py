import heapq
import math
from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from simulator.engine import events, state


@given(st.lists(st.none() | st.sampled_from([0.0, 1.0, 2.5]) | st.floats(0, 3), min_size=20, max_size=80))
def test_the_queue_agrees_with_heapq_and_keeps_ties_in_order(operations):
    world = SimpleNamespace(status=np.zeros(1, state.STATUS), queue=np.zeros(100, state.EVENT))
    reference = []
    for number, delay in enumerate([*operations, *[None] * len(operations)]):
        if delay is not None:
            events.schedule(world, delay, state.RADIO, number)
            heapq.heappush(reference, (delay, number))
        elif reference:
            assert (world.queue[0].time, world.queue[0].subject) == heapq.heappop(reference)
            events.remove_first(world)
            assert reference or world.queue[0].time == math.inf
