"""Names for the numbers in a row of a radio's state."""

from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import lower_builtin, type_callable

from simulator.base.arrays import Floats
from simulator.engine.jit import compiler
from simulator.engine.jit.indexing import require

WORD = 8  # bytes
TOO_SHORT = "this row is too short for its named state"


def named_state(**fields: Any) -> Any:
    """A function that shows a row of floats as a record with these fields, in Python and in handlers.

    A field is `float`, `int`, `bool`, or a pair such as `(float, 16)`. The function's `zeros(*rows)` makes
    the array. A longer row may be shown too, so a state that begins with another's fields extends it.
    """
    for name in filter(lambda name: hasattr(np.recarray, name), fields):
        raise ValueError(f"numpy's records use the name {name!r} themselves. Choose another.")
    formats = [np.dtype(form) for form in fields.values()]
    ends = np.cumsum([0] + [-(-form.itemsize // WORD) * WORD for form in formats]).tolist()
    layout: Any = {"names": list(fields), "formats": formats, "offsets": ends[:-1], "itemsize": ends[-1]}
    dtype, words = np.dtype((np.record, np.dtype(layout, align=True))), ends[-1] // WORD

    @compiler.native
    def show(rows: Floats) -> Any:
        if rows.shape[-1] < words:
            raise IndexError(TOO_SHORT)
        records = rows[..., :words].view(dtype)
        return records[0] if rows.ndim == 1 else records[:, 0].view(np.recarray)

    @type_callable(show)
    def type_show(_: Any) -> Any:
        row_type = types.Array(types.float64, 1, "C")
        return lambda row: numba.from_dtype(dtype) if row == row_type else None

    @lower_builtin(show, types.Array)
    def lower_show(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        row = context.make_array(signature.args[0])(context, builder, arguments[0])
        fits = builder.icmp_signed(">=", row.nitems, row.nitems.type(words))
        require(context, builder, fits, TOO_SHORT)
        return builder.bitcast(row.data, context.get_value_type(signature.return_type))

    show.zeros = lambda *rows: np.zeros((*rows, words))
    return show
