"""Compiles our inner functions cheaply, since they only ever run inlined into an entry point.

numba would optimize each, and make machine code of it, with all that it calls. It would also do so again for
every constant argument and every width of integer. That was over half of the first run's wait.
"""

from types import FunctionType, SimpleNamespace
from typing import Any

from numba import types
from numba.core.registry import CPUDispatcher

from simulator.engine.jit.tuning import Tuned, TunedLibrary


class _LinkOnly(TunedLibrary):
    """Keeps a function as LLVM's text has it, for its callers to link."""

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda *_: None)  # there is no machine code to point at an environment

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.blocks and function.linkage == "" and "alwaysinline" not in function.attributes:
                function.attributes.add("noinline")
                function.attributes.add("cold")  # so that LLVM keeps the branches that call it out of the way
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class _Inlined(Tuned):
    def new_library(self, codegen: Any, name: str) -> Any:
        return _LinkOnly(codegen, name)


class _Widening(CPUDispatcher):
    def get_call_template(self, args: Any, kws: Any) -> Any:
        return super().get_call_template(tuple(map(_widened, args)), kws)


def _widened(kind: Any) -> Any:
    if isinstance(kind, types.Integer) and kind.signed:
        return types.int64
    return types.boolean if isinstance(kind, types.Boolean) else kind


def rare(function: Any) -> Any:
    """Mark a function that plain runs seldom call. Inlined, it would slow both the compiler and the loop."""
    function.is_rare = True
    return function


def inlined(function: FunctionType, options: dict[str, Any]) -> Any:
    """In place of `numba.njit(**options)(function)`."""
    return _Widening(function, targetoptions=options | {"nopython": True}, pipeline_class=_Inlined)
