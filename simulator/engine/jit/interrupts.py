"""Lets Ctrl-C end a `while` loop in a user's compiled code, which might otherwise never return to Python."""

from typing import Any

from llvmlite import ir as llvm
from numba import types
from numba.core import cgutils
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.untyped_passes import LiteralPropagationSubPipelinePass
from numba.extending import intrinsic

from simulator.engine.jit.pipelines import Pipeline, as_pass, call


@intrinsic
def _check_signals(_: Any) -> Any:
    def emit(context: Any, builder: Any, *_: Any) -> Any:
        kind = llvm.FunctionType(cgutils.int32_t, [])
        check = cgutils.get_or_insert_function(builder.module, kind, "PyErr_CheckSignals")
        with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, builder.call(check, []))):
            context.get_python_api(builder).err_clear()
            context.call_conv.return_user_exc(builder, KeyboardInterrupt)
        return context.get_dummy_value()

    return types.none(), emit


@as_pass
def _check_in_while_loops(blocks: dict[int, Any]) -> None:
    """A `for` loop ends by itself, and a call in it would keep it from being vectorized."""
    for loop in compute_cfg_from_blocks(blocks).loops().values():
        if not any((block := blocks[loop.header]).find_exprs("iternext")):
            block.body[-1:-1] = call(block, _check_signals, [], block.loc)[0]


class Interruptible(Pipeline):
    """Looks at signals in each turn of a `while` loop."""

    added = ((_check_in_while_loops, LiteralPropagationSubPipelinePass),)
