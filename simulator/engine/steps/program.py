"""Compiles a user's step function, and calls it with a node's rows."""

import warnings
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numba
import numpy as np

from simulator.base.arrays import NONE
from simulator.base.errors import PluginError, blame
from simulator.engine.arrays import handles
from simulator.engine.jit import compiler
from simulator.engine.jit.boxes import box, box_opener
from simulator.engine.jit.compiler import BOUND_LATER
from simulator.engine.jit.indexing import part
from simulator.engine.jit.returns import Flagged, with_flags
from simulator.engine.steps.state import APPLY, Program, Steps

MOST_VARIANTS = 8  # of one function in a run, each of which takes seconds to compile
REMEDY = (
    "A step may use numbers, arrays, math, most of numpy and plain functions. Pass it whatever else it "
    "needs in `own`. To run it as ordinary Python, give iterate compiled=False."
)
user: Any = BOUND_LATER  # the step function, and what opens its box


def apply_step(steps: Steps, node: int, address: Any) -> None:
    """Replace the node's value by what its step function makes of the rows in `steps.theirs`."""
    me, common = steps.walkers[node], steps.common[0]
    record, own = user.open_box(address)
    value, weights = part(steps.values[node], 0, me.width), part(steps.weights, 0, me.heard)
    theirs = part(steps.theirs, 0, me.heard * me.width).reshape((int(me.heard), int(me.width)))
    common.stepping_node = node
    new, speaks, chose = with_flags(user.step(value, theirs, weights, own, int(me.done)))
    if new.ndim != 1 or len(new) != me.width:
        raise ValueError("a step must return a vector as long as the value that it was given")
    if not speaks and me.timeout == np.inf:
        raise ValueError("a step may keep silent only with a timeout, or its neighbours would wait for ever")
    for k in range(me.width):
        value[k] = new[k]
    common.stepping_node, common.remembers, me.speaks = NONE, common.remembers or chose, speaks
    me.done += 1
    if me.every and me.done % me.every == 0:
        row = record[me.done // me.every - 1]
        for k in range(me.width):
            row[k] = value[k]
        row[me.width] = common.closed_at


class StepFunction:
    """One step function for one type of `own`. `program` is None if Python is to take each step."""

    def __init__(
        self, step: Callable[..., Any], sample_box: tuple[Any, ...], compiled: bool, size: int
    ) -> None:
        self._step = step
        self.apply_in_python = compiler.interpret(
            [apply_step], compiler.Constants(step=step, open_box=_same, foreign=True)
        )[0]
        self.program: Program | None = None
        self.pack: Callable[[Any], tuple[Any, Any]] = lambda content: (None, content)
        if compiled and numba.config.DISABLE_JIT:
            self.program = Program(handles(size), self.apply_in_python)
        elif compiled:
            kind = numba.typeof(sample_box)
            bound = compiler.Constants(step=Flagged(step), open_box=box_opener(kind), foreign=True)
            with warnings.catch_warnings(action="ignore", category=numba.NumbaPerformanceWarning):
                (built,) = compiler.build_plugin(
                    {apply_step: APPLY}, f"the step {step.__name__}", bound, remedy=REMEDY, allocates=True
                )
            self.program, self.pack = Program(handles(size), built.pointer), box(kind)

    def at_source(self, error: Exception, context: str, repeat: Callable[[], None]) -> PluginError:
        """Compiled code has no traceback, so the failed step is taken again as plain Python."""
        if self.program and not numba.config.DISABLE_JIT:
            try:
                repeat()
            except Exception as repeated:
                error = repeated
        failure = blame(error, context, getattr(self._step, "__code__", None))
        failure.__cause__ = error
        return failure


def _same(content: Any) -> Any:
    return content


class StepFunctions:
    """Those of one run. A function defined inside `run` is a new object for each node, but compiled once."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._known: dict[Any, StepFunction] = {}
        self._variants: dict[Any, set[Any]] = {}

    def find(self, step: Any, content: tuple[Any, ...], compiled: bool) -> StepFunction:
        step = getattr(step, "py_func", step)
        if not compiled:
            return self._known.get(step) or self._known.setdefault(
                step, StepFunction(step, content, False, self._size)
            )
        if not isinstance(step, FunctionType):
            raise TypeError(f"a step must be a plain function or a static method, not {step!r}. {REMEDY}")
        frozen = compiler.frozen_values(step)
        key = step.__code__, frozen, _form(content)
        if key not in self._known:
            (variants := self._variants.setdefault(step.__code__, set())).add(frozen)
            if len(variants) > MOST_VARIANTS:
                raise ValueError(
                    f"{step.__name__} uses a variable from around it that differs between nodes, so each "
                    "would compile its own. Pass that variable in `own`."
                )
            self._known[key] = StepFunction(step, content, True, self._size)
        return self._known[key]


def _form(value: Any) -> Any:
    """Tells apart what numba's types do, many times faster."""
    if isinstance(value, np.ndarray):
        flags = value.flags
        return value.dtype, value.ndim, flags.c_contiguous, flags.f_contiguous, flags.writeable
    if isinstance(value, tuple):
        return type(value), *map(_form, value)
    if isinstance(value, int | float | complex | np.generic | np.random.Generator) or value is None:
        return type(value)
    raise TypeError(f"`own` is a tuple of arrays and numbers, but it holds a {type(value).__name__}")
