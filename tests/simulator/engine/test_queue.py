import heapq
import math
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simulator.engine import events, state

DELAYS = st.sampled_from([0.0, 1.0, 2.5]) | st.floats(0, 3)


@pytest.fixture(scope="module", autouse=True)
def short_reach():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(events, "REACH", 3)
        yield


@given(
    st.lists(
        st.none() | st.tuples(DELAYS, st.sampled_from([state.TIMER, state.RADIO])), min_size=20, max_size=80
    )
)
def test_the_queue_agrees_with_heapq_and_keeps_ties_in_order(operations):
    world = SimpleNamespace(
        status=np.zeros(1, state.STATUS), lane=np.zeros(8, state.EVENT), heap=np.zeros(100, state.EVENT)
    )
    world.lane["time"] = world.heap["time"] = world.status["next_event"] = math.inf
    reference = []
    for number, operation in enumerate([*operations, *[None] * len(operations)]):
        if operation:
            events.schedule(world, *operation, number)
            heapq.heappush(reference, (operation[0], number))
        elif reference:
            time, _, _, subject, _ = events.take_first(world)
            assert (time, subject) == heapq.heappop(reference)
        assert world.status[0].next_event == (reference[0][0] if reference else math.inf)
