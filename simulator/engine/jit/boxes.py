"""Boxes: a tuple of any type, kept where compiled code can reach it by an address in an array of integers."""

from collections.abc import Callable
from functools import cache
from typing import Any

from numba import types
from numba.core import imputils
from numba.extending import lower_builtin, type_callable

from simulator.engine.jit import compiler
from simulator.engine.jit.structs import packer


def box(kind: Any) -> Callable[[Any], tuple[Any, int]]:
    """A function from a tuple of this numba type to what keeps its box alive, and the box's address."""
    pack = packer(kind)

    def fill(content: Any) -> tuple[Any, int]:
        owner = pack(content)
        return owner, owner._meminfo.data

    return fill


@cache
def box_opener(kind: Any) -> Any:
    """A function for compiled code, from the address to the tuple."""

    @compiler.native
    def open_box(address: int) -> Any:
        raise NotImplementedError(kind)  # naming the type here puts it in the build's digest

    @type_callable(open_box)
    def type_opener(_: Any) -> Any:
        return lambda address: kind

    @lower_builtin(open_box, types.Integer)
    def lower_opener(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        address = builder.inttoptr(arguments[0], context.get_data_type(kind).as_pointer())
        content = context.data_model_manager[kind].load_from_data_pointer(builder, address)
        return imputils.impl_ret_borrowed(context, builder, kind, content)

    return open_box
