"""Edits to the LLVM text of our own functions, which run short loops and seldom take their other branches."""

from functools import partial
from typing import Any

import numba
from llvmlite import binding as llvm
from llvmlite import ir
from numba.core import cgutils
from numba.core.codegen import JITCodeLibrary
from numba.extending import lower_getattr
from numba.np.arrayobj import record_getattr

from simulator.engine.jit.indexing import ForwardIndexing


class TunedLibrary(JITCodeLibrary):
    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.blocks:
                _leave_result_slots_unset(function)
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        """Only loops of a constant length are unrolled, which the passes for single functions do.

        An unrolled loop over a node's neighbours has two ends for the processor to mispredict, not one.
        """
        options = llvm.PipelineTuningOptions(3)
        options.loop_unrolling, options.loop_vectorization, options.slp_vectorization = False, True, False
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        inliner = llvm.create_new_module_pass_manager()
        inliner.add_always_inliner_pass()
        inliner.run(self._final_module, builder)
        self._optimize_functions(self._final_module)
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class Tuned(ForwardIndexing):
    def define_pipelines(self) -> list[Any]:
        self.state.library = self.new_library(
            self.state.targetctx.codegen(), self.state.func_id.func_qualname
        )
        return super().define_pipelines()

    def new_library(self, codegen: Any, name: str) -> Any:
        library = TunedLibrary(codegen, name)
        library.enable_object_caching()
        return library


def _leave_result_slots_unset(function: Any) -> None:
    """numba clears the slots for each call's result and error on entry, whether or not the call is made."""
    slots = {
        id(slot)
        for block in function.blocks
        for step in block.instructions
        if isinstance(step, ir.CallInstr) and len(step.args) > 1 and _is_error_slot(step.args[1])
        for slot in step.args[:2]
    }
    entry = function.blocks[0].instructions
    entry[:] = [
        step for step in entry if not (isinstance(step, ir.StoreInstr) and id(step.operands[1]) in slots)
    ]


def _is_error_slot(value: Any) -> bool:
    return isinstance(value, ir.AllocaInstr) and value.name.startswith("excinfo")


def seldom_set(dtype: Any, *flags: str) -> None:
    """Have LLVM lay code out for the case that these fields of a record are False."""
    for flag in flags:
        lower_getattr(numba.from_dtype(dtype), flag)(partial(_read_seldom_set, flag))


def _read_seldom_set(flag: str, context: Any, builder: Any, kind: Any, record: Any) -> Any:
    bit = cgutils.bool_t
    expect = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(bit, [bit, bit]), "llvm.expect.i1"
    )
    return builder.call(expect, [record_getattr(context, builder, kind, record, flag), cgutils.false_bit])
