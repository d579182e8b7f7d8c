"""Faster indexing for our own compiled code, which never counts from an array's end.

numba tests every signed index for a negative value and clamps every slice. Those tests double the
cost of a frame and stop LLVM from vectorizing. Users' handlers keep them.
"""

from typing import Any

from llvmlite import ir as llvm
from numba import types
from numba.core import cgutils, ir
from numba.core.imputils import impl_ret_borrowed
from numba.core.untyped_passes import LiteralPropagationSubPipelinePass
from numba.extending import intrinsic, lower_builtin, type_callable
from numpy.typing import NDArray

from simulator.engine.jit.pipelines import Pipeline, as_pass, call

OUTSIDE = "this part lies outside its array"


def part(array: NDArray[Any], start: int, count: int) -> Any:
    if count and not 0 <= start < start + count <= len(array):
        raise IndexError(OUTSIDE)
    return array[start : start + count]


def prefetch(array: NDArray[Any], index: int) -> None:
    """Hint that `array[index]` will be needed soon. Any index is safe."""


@type_callable(part)
def _type_part(_: Any) -> Any:
    return lambda array, start, count: array


@type_callable(prefetch)
def _type_prefetch(_: Any) -> Any:
    return lambda array, index: types.none


def require(context: Any, builder: Any, holds: Any, message: str) -> None:
    """In code whose bounds are checked, raise an IndexError unless the condition holds."""
    if context.enable_boundscheck:
        with builder.if_then(builder.not_(holds), likely=False):
            context.call_conv.return_user_exc(builder, IndexError, (message,))


def _row_address(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any]:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    stride = context.get_constant(types.intp, context.get_abi_sizeof(array.data.type.pointee))
    if signature.args[0].ndim > 1:
        stride = builder.extract_value(array.strides, 0)
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    start = builder.gep(builder.bitcast(array.data, cgutils.voidptr_t), [builder.mul(index, stride)])
    return array, builder.bitcast(start, array.data.type)


@lower_builtin(part, types.Array, types.Integer, types.Integer)
def _lower_part(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array, array_start = _row_address(context, builder, signature, arguments)
    start, count = (context.cast(builder, arguments[k], signature.args[k], types.intp) for k in (1, 2))
    rows = builder.extract_value(array.shape, 0)
    inside = builder.and_(  # unsigned, so that a negative number is too large
        builder.icmp_unsigned("<=", start, rows), builder.icmp_unsigned("<=", count, builder.sub(rows, start))
    )
    require(context, builder, builder.or_(inside, cgutils.is_scalar_zero(builder, count)), OUTSIDE)
    array.data, array.nitems = array_start, count
    array.shape = builder.insert_value(array.shape, count, 0)
    for length in cgutils.unpack_tuple(builder, array.shape)[1:]:
        array.nitems = builder.mul(array.nitems, length)
    return impl_ret_borrowed(context, builder, signature.return_type, array._getvalue())


@lower_builtin(prefetch, types.Array, types.Integer)
def _lower_prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address = builder.bitcast(_row_address(context, builder, signature, arguments)[1], cgutils.voidptr_t)
    kind = llvm.FunctionType(llvm.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(hint, [address, *map(cgutils.int32_t, (0, 3, 1))])  # to read, keep close, data
    return context.get_dummy_value()


def _unsigned_type(index: Any) -> Any:
    if isinstance(index, types.BaseTuple):
        return types.Tuple([_unsigned_type(item) for item in index])
    return types.uintp if isinstance(index, types.Integer) else index


@intrinsic
def _unsigned(_: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.cast(builder, arguments[0], index, signature.return_type)

    return _unsigned_type(index)(index), emit


@as_pass
def _make_indices_unsigned(blocks: dict[int, Any]) -> None:
    for block in blocks.values():
        statements, block.body = block.body, []
        for statement in statements:
            access = statement.value if isinstance(statement, ir.Assign) else statement
            if isinstance(access, ir.SetItem) or (isinstance(access, ir.Expr) and access.op == "getitem"):
                cast, access.index = call(block, _unsigned, [access.index], access.loc)
                block.body += cast
            block.append(statement)


class ForwardIndexing(Pipeline):
    """Takes variable indices as unsigned."""

    added = ((_make_indices_unsigned, LiteralPropagationSubPipelinePass),)
