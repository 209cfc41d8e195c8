"""Stable radix sorts."""

from . import _native
from ._compiling import compiled
from ._libraries import Call, begin
from ._primitives.sorts import Argsort, Sort, SortPairs
from ._types import INT64, Array


def sort_rows(
    call: Call, keys: Array, axis: int | None, *, descending: bool, values: Array = None, by_index: bool = False
) -> tuple[Array, Array]:
    """The sorted keys and the sorted values, or `by_index` the indices alone."""
    keys, index = call.along(keys, axis)
    last = keys.ndim - 1

    def swapped(array: Array) -> Array:
        return array if index == last else call.xp.swapaxes(array, index, last)

    keys, descending = swapped(keys), bool(descending)
    if by_index:
        dtype = call.index_dtype()
        return None, swapped(
            call.apply(Argsort(descending, dtype if dtype is INT64 or keys.shape[-1] < 2**31 else INT64), keys)[0]
        )
    if values is None:
        return swapped(call.apply(Sort(descending), keys)[0]), None
    keys, values = call.apply(SortPairs(descending), keys, swapped(call.along(values, axis)[0]))
    return swapped(keys), swapped(values)


@compiled
def sort(x: Array, axis: int | None = -1, *, descending: bool = False) -> Array:
    """A stable sort in NumPy's order: the two zeros are equal, and NaNs are above infinity.

    >>> sort([2.0, np.nan, -1.0])
    array([-1.,  2., nan])
    """
    if (found := _native.try_sort(x, None, axis, descending, False)) is not None:
        return found
    with begin("sort", x) as call:
        return sort_rows(call, call.array("x", x, "biuf"), axis, descending=descending)[0]


@compiled
def argsort(x: Array, axis: int | None = -1, *, descending: bool = False) -> Array:
    """The indices that `sort` takes the items from. Equal items keep their order, when `descending` too.

    >>> argsort([3, 1, 3], descending=True)
    array([0, 2, 1])
    """
    if (found := _native.try_sort(x, None, axis, descending, True)) is not None:
        return found
    with begin("argsort", x) as call:
        return sort_rows(call, call.array("x", x, "biuf"), axis, descending=descending, by_index=True)[1]


@compiled
def sort_pairs(keys: Array, values: Array, axis: int | None = -1, *, descending: bool = False) -> tuple[Array, Array]:
    """The sorted keys, and the values in the same order. Both have one shape.

    >>> sort_pairs([3, 1, 2], [0.3, 0.1, 0.2])
    (array([1, 2, 3]), array([0.1, 0.2, 0.3]))
    """
    if values is not None and (found := _native.try_sort(keys, values, axis, descending, False)) is not None:
        return found  # type: ignore[no-any-return]
    with begin("sort_pairs", keys, values) as call:
        keys, values = call.array("keys", keys, "biuf"), call.array("values", values)
        if values.shape != keys.shape:
            raise ValueError(call.says(f"values has the shape {tuple(values.shape)}, but keys has {tuple(keys.shape)}"))
        return sort_rows(call, keys, axis, descending=descending, values=values)
