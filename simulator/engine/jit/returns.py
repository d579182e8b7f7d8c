"""Lets a step function return a bare value on one line and (value, flag) on another, which numba refuses."""

from typing import Any, NamedTuple

from numba import types
from numba.core import ir
from numba.core.errors import TypingError
from numba.core.untyped_passes import IRProcessing
from numba.extending import overload

from simulator.engine.jit.interrupts import Interruptible
from simulator.engine.jit.pipelines import Pipeline, as_pass, call

MUST_RETURN = "a step must return an array, or an array and True or False"


class Flagged(NamedTuple):
    """Marks a function, all of whose returns are to pass through `with_flags` when it is compiled."""

    py_func: Any


def with_flags(returned: Any) -> tuple[Any, bool, bool]:
    """The value, its flag or True, and whether it had a flag."""
    if returned is None:
        raise TypeError(MUST_RETURN)
    return (returned[0], bool(returned[1]), True) if isinstance(returned, tuple) else (returned, True, False)


@overload(with_flags, jit_options={"forceinline": True})
def _with_flags(returned):  # type: ignore[no-untyped-def]  # numba compares this signature with the lambdas'
    if isinstance(returned, types.Array):
        return lambda returned: (returned, True, False)
    if isinstance(returned, types.BaseTuple) and len(returned) == 2:
        return lambda returned: (returned[0], bool(returned[1]), True)
    if isinstance(returned, types.BaseTuple) and len(returned) == 3:  # it has passed through already
        return lambda returned: returned
    raise TypingError(MUST_RETURN)


@as_pass
def _flag_returns(blocks: dict[int, Any]) -> None:
    for block in blocks.values():
        if isinstance(block.terminator, ir.Return):
            cast = block.body[-2].value  # numba casts what a function returns
            block.body[-2:-2], cast.value = call(block, with_flags, [cast.value], block.terminator.loc)


class FlaggedReturns(Pipeline):
    """As `Interruptible`, and has each return pass through `with_flags`."""

    added = (*Interruptible.added, (_flag_returns, IRProcessing))
