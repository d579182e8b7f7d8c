"""Lets Ctrl-C end a `while` loop in a user's compiled code, which might otherwise never return to Python."""

from typing import Any

from llvmlite import ir as llvm
from numba import types
from numba.core import cgutils, ir
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.ir_utils import build_definitions
from numba.core.untyped_passes import LiteralPropagationSubPipelinePass
from numba.extending import intrinsic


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


@register_pass(mutates_CFG=False, analysis_only=False)
class _CheckInWhileLoops(FunctionPass):
    """A `for` loop ends by itself, and a call in it would keep it from being vectorized."""

    _name = "motesim_check_signals"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        blocks = state.func_ir.blocks
        for loop in compute_cfg_from_blocks(blocks).loops().values():
            if not any((block := blocks[loop.header]).find_exprs("iternext")):
                where = block.loc
                check, result = (block.scope.make_temp(where) for _ in range(2))
                block.insert_before_terminator(
                    ir.Assign(ir.Global("check", _check_signals, where), check, where)
                )
                block.insert_before_terminator(ir.Assign(ir.Expr.call(check, [], (), where), result, where))
        state.func_ir._definitions = build_definitions(blocks)
        return True


class Interruptible(CompilerBase):
    """numba's usual pipeline, with a look at signals in each turn of a `while` loop."""

    def define_pipelines(self) -> list[Any]:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_CheckInWhileLoops, LiteralPropagationSubPipelinePass)
        passes.finalize()
        return [passes]
