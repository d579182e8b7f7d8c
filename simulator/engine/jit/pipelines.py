"""numba's usual pipeline, with passes of our own that rewrite a function's blocks."""

from collections.abc import Callable
from typing import Any, ClassVar

from numba.core import ir
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.ir_utils import build_definitions


def as_pass(rewrite: Callable[[dict[int, Any]], None]) -> Any:
    """Turn a function that edits blocks in place into a pass."""

    @register_pass(mutates_CFG=False, analysis_only=False)
    class Rewrite(FunctionPass):
        _name = f"motesim{rewrite.__name__}"

        def __init__(self) -> None:
            super().__init__()

        def run_pass(self, state: Any) -> bool:
            rewrite(state.func_ir.blocks)
            state.func_ir._definitions = build_definitions(state.func_ir.blocks)
            return True

    return Rewrite


def call(block: Any, function: Any, arguments: list[Any], where: Any) -> tuple[list[Any], Any]:
    """The statements that call a function, and the variable that then holds its result."""
    name, result = (block.scope.make_temp(where) for _ in range(2))
    load = ir.Assign(ir.Global(function.__name__, function, where), name, where)
    return [load, ir.Assign(ir.Expr.call(name, arguments, (), where), result, where)], result


class Pipeline(CompilerBase):
    added: ClassVar[tuple[tuple[Any, Any], ...]]  # each pass, and numba's pass that it follows

    def define_pipelines(self) -> list[Any]:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        for ours, theirs in self.added:
            passes.add_pass_after(ours, theirs)
        passes.finalize()
        return [passes]
