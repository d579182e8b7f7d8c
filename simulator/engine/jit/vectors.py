"""A compiled form of `any_above`. LLVM's own spends more on summing up its vectors than on comparing them."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from simulator.base.arrays import any_above

LANES = 4
_ROW = types.Array(types.float64, 1, "C")


@type_callable(any_above)
def _type_any_above(_: Any) -> Any:
    return lambda one, other: types.boolean if one == other == _ROW else None


@lower_builtin(any_above, _ROW, _ROW)
def _lower_any_above(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
    rows = [context.make_array(_ROW)(context, builder, row) for row in arguments]
    length = builder.select(
        builder.icmp_signed("<", rows[0].nitems, rows[1].nitems), *(row.nitems for row in rows)
    )

    def compare(start: Any, lanes: int) -> Any:
        kind = ir.VectorType(ir.DoubleType(), lanes).as_pointer()
        loaded = (
            builder.load(builder.bitcast(builder.gep(row.data, [start]), kind), align=8) for row in rows
        )
        return builder.sext(builder.fcmp_ordered(">", *loaded), ir.VectorType(ir.IntType(64), lanes))

    def scan(lanes: int) -> None:
        """The last vector overlaps the one before it, so that no entry is left over."""
        last = builder.sub(length, length.type(lanes))
        above = cgutils.alloca_once_value(builder, compare(last, lanes))
        with cgutils.for_range_slice(builder, length.type(0), last, length.type(lanes)) as (start, _):
            builder.store(builder.or_(builder.load(above), compare(start, lanes)), above)
        signs = builder.icmp_signed("<", builder.load(above), above.type.pointee(None))
        builder.store(cgutils.is_true(builder, builder.bitcast(signs, ir.IntType(lanes))), found)

    found = cgutils.alloca_once_value(builder, cgutils.false_bit)
    with builder.if_else(builder.icmp_signed(">=", length, length.type(LANES))) as (wide, narrow):
        with wide:
            scan(LANES)
        with narrow, builder.if_then(cgutils.is_true(builder, length)):
            scan(1)
    return builder.load(found)
