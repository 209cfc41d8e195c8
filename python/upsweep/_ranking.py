"""The best items of a line, and the places of values in a sorted one."""

from typing import Literal

import numpy as np

from . import _native
from ._compiling import compiled
from ._libraries import Call, begin
from ._primitives.ranking import Searchsorted, Topk
from ._types import BFLOAT16, FLOAT32, INT64, Array, DType, named


def _index_dtype(call: Call, greatest: int) -> DType:
    dtype = call.index_dtype()
    return dtype if dtype is INT64 or greatest < 2**31 else INT64


def _dtype_for_both(first: DType, second: DType) -> DType:
    """By NumPy's rule in every library. PyTorch's and JAX's would round one side, or wrap it."""
    if first is second:
        return first
    return named(np.promote_types(*[(FLOAT32 if x is BFLOAT16 else x).name for x in (first, second)]).name)


def _values(call: Call, values: Array, of_table: DType) -> Array:
    """A Python integer that fits the table takes its dtype, which spares the table a conversion."""
    if type(values) is int and of_table.kind in "iu" and 0 <= values < 2 ** (8 * of_table.size - 1):
        return call.constant(np.array(values, of_table.name))
    return call.array("values", values, "biuf")


@compiled
def topk(x: Array, k: int, axis: int | None = -1, *, largest: bool = True) -> tuple[Array, Array]:
    """The `k` greatest items along `axis`, or the least, and their indices: the first `k` of the stable `argsort`.

    So they are in order, and of equal items the earlier wins. NaNs are above infinity.

    >>> topk([1, 7, 3, 7, 7], 2)
    (array([7, 7]), array([1, 3]))
    """
    if (found := _native.try_topk(x, k, axis, largest)) is not None:
        return found
    with begin("topk", x) as call:
        x, index = call.along(call.array("x", x, "biuf"), axis)
        k, length = call.integer("k", k, 0), x.shape[index]
        if k > length:
            raise ValueError(call.says(f"k is {k}, but must be from 0 to the {length} items of axis {index}"))
        values, indices = call.apply(Topk(k, index - x.ndim, bool(largest), _index_dtype(call, length - 1)), x)
        return values, indices


@compiled
def searchsorted(table: Array, values: Array, *, side: Literal["left", "right"] = "left") -> Array:
    """The index at which each value would enter a sorted table: on that `side` of the items that equal it.

    The table is a vector, or has a row for each row of `values`. Its order is that of `sort`, with NaNs last.

    >>> searchsorted([1, 2, 2, 5], [2, 9])
    array([1, 4])
    >>> searchsorted([[1, 2], [3, 4]], [[2], [2]], side="right")
    array([[2],
           [0]])
    """
    if (found := _native.try_searchsorted(table, values, side)) is not None:
        return found
    with begin("searchsorted", table, values) as call:
        if side not in ("left", "right"):
            raise ValueError(call.says(f"side is {side!r}, but must be 'left' or 'right'"))
        with call.unrounded():
            table = call.array("table", table, "biuf")
            values = _values(call, values, call.dtype(table))
        if table.ndim == 0:
            raise ValueError(call.says("table has no dimensions, but needs at least one"))
        if table.ndim > 1 and table.shape[:-1] != values.shape[:-1]:
            raise ValueError(
                call.says(
                    f"table has the shape {tuple(table.shape)} and values has {tuple(values.shape)}, "
                    "but only their last extents may differ"
                )
            )
        dtype = _dtype_for_both(call.dtype(table), call.dtype(values))
        search = Searchsorted(side == "right", _index_dtype(call, table.shape[-1]))
        with call.unrounded():
            rows = call.flat(values) if table.ndim == 1 else values
            (places,) = call.apply(search, call.cast(table, dtype), call.cast(rows, dtype))
        return call.result(places.reshape(values.shape))
