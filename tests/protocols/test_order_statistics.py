import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support import sized

from simulator import Frame, Node, merge_extremes
from simulator.engine.consensus.call import Call


@given(
    st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=8),
    st.tuples(st.integers(1, 5), st.integers(1, 5)),
    st.randoms(use_true_random=False),
)
def test_the_merge_ignores_order_and_duplicates(draws, keep, random):
    call = Call("maximum", (2,), keep=keep)
    states = [call.encode(np.array(draw))[None] for draw in draws]
    frames = [state.copy() for state in states]

    def hear(state, frame):
        node = Node(**dict.fromkeys(Node._fields) | {"state": state, "sets": call.set_ends()})
        merge_extremes(node, Frame(frame, None, None, None, 0, False), range(call.entries))
        frames.append(state.copy())

    for _ in range(20):
        hear(random.choice(states), random.choice(frames))
    for frame in random.sample(frames, len(frames)):
        hear(states[0], frame)
    for column, kept, values in zip(call.result(states[0][0]), keep, zip(*draws, strict=True), strict=True):
        assert column[~np.isnan(column)].tolist() == sorted(set(values), reverse=True)[:kept]


def test_sets_over_the_radio(play):
    body = """
        x = int(sensor.id)
        sensor.report(estimate=(yield sensor.minimum([x, x % 2], weight=x > 0, keep=(4, 3))))
    """
    results = play(body, sized("ring", 30), radio={"loss": 0.4, "jitter": 3})
    assert results.status == "converged"
    for sets in results.reported("estimate"):
        assert np.array_equal(sets, [[1, 2, 3, 4], [0, 1, np.nan, np.nan]], equal_nan=True)
