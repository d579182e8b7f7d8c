import math

import numba
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from simulator.engine.jit.vectors import any_above

NUMBERS = st.sampled_from([0.0, -0.0, 1.0, -math.inf, math.inf, math.nan])
compiled = numba.njit(lambda one, other: any_above(one, other))


@given(st.lists(st.tuples(NUMBERS, NUMBERS), max_size=11))
def test_it_compares_as_python_does(pairs):
    one, other = np.array(pairs).reshape(-1, 2).T.copy()
    assert compiled(one, other) == any_above(one, other) == any(a > b for a, b in pairs)


def test_it_sees_each_entry_and_none_beside_the_row():
    for length in range(20):
        for place in range(-4, length + 4):
            memory = np.zeros(length + 8)
            memory[4 + place] = 1
            assert compiled(memory[4:-4], np.zeros(length + 8)[4:-4]) == (0 <= place < length)
