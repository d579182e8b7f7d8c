"""Lets a step function return a bare value on one line and (value, flag) on another, which numba refuses."""

from typing import Any, NamedTuple

from numba import types
from numba.core import ir
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.errors import TypingError
from numba.core.ir_utils import build_definitions
from numba.core.untyped_passes import IRProcessing
from numba.extending import overload

from simulator.engine.jit.interrupts import Interruptible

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


@register_pass(mutates_CFG=False, analysis_only=False)
class _FlagReturns(FunctionPass):
    _name = "motesim_flag_returns"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            if isinstance(block.terminator, ir.Return):
                cast, where = block.body[-2], block.terminator.loc
                function, flagged = (block.scope.make_temp(where) for _ in range(2))
                block.body[-2:-2] = [
                    ir.Assign(ir.Global("with_flags", with_flags, where), function, where),
                    ir.Assign(ir.Expr.call(function, [cast.value.value], (), where), flagged, where),
                ]
                cast.value.value = flagged
        state.func_ir._definitions = build_definitions(state.func_ir.blocks)
        return True


class FlaggedReturns(Interruptible):
    """Also has each return pass through `with_flags`."""

    def define_pipelines(self) -> list[Any]:
        (passes,) = super().define_pipelines()
        passes.add_pass_after(_FlagReturns, IRProcessing)
        passes.finalize()
        return [passes]
