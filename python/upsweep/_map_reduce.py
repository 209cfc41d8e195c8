"""Running extremes, and reductions with two results from one pass."""

from typing import Literal

from . import _native
from ._compiling import compiled
from ._fold import longest_axis, reduced_shape
from ._libraries import Call, begin
from ._primitives.scans import IndexOfExtreme, TwoResults
from ._scans import inclusive_scan
from ._types import Array


def _running(function: str, x: Array, op: Literal["min", "max"], axis: int | None, return_indices: bool) -> Array:
    if not return_indices:
        return inclusive_scan(function, x, op, axis)
    if (found := _native.try_two_results(x, op, axis, None)) is not None:
        return found
    with begin(function, x) as call:
        x, axis = call.along(call.items(x, "biuf"), axis)
        return call.apply(TwoResults(op, axis - x.ndim), x)


def map_reduce(call: Call, x: Array, name: str, axis: int | None = None, keepdims: bool = False) -> tuple[Array, ...]:
    x = items = call.items(x, "biuf")
    if axis is None and name == "range":
        items = call.flat_in_any_order(x)
        if items.ndim > 1 and 0 not in items.shape:  # the lines' extremes stand in for a copy of the items
            items = call.join([call.flat(part) for part in map_reduce(call, items, name, longest_axis(items.shape))])
    elif axis is None and name == "moments" and call.dtype(x).kind != "f":
        items = call.flat_in_any_order(x)
    lines, index = call.along(items, axis)
    totals = call.apply((IndexOfExtreme if name.startswith("arg") else TwoResults)(name, index - lines.ndim), lines)
    shape = reduced_shape(x.shape, axis, keepdims=keepdims)
    return tuple(call.result(each.reshape(shape)) for each in totals)


def extremes(call: Call, vector: Array) -> list[float]:
    """The least and the greatest item, on the host."""
    found = _native.try_two_results(vector, "range", None, False) or map_reduce(call, vector, "range")
    return [extreme.item() for extreme in found]


def _two_totals(function: str, x: Array, name: str, axis: int | None, keepdims: bool) -> tuple[Array, Array]:
    if (found := _native.try_two_results(x, name, axis, bool(keepdims))) is not None:
        return found
    with begin(function, x) as call:
        totals = map_reduce(call, x, name, axis, keepdims)
        return totals[0], totals[-1]


@compiled
def cummax(x: Array, axis: int | None = None, *, return_indices: bool = False) -> Array:
    """The greatest item so far. With `return_indices`, also its index: of equal items, the last.

    A NaN beats every number, and -0 is below +0.

    >>> cummax([1, 3, 2, 3], return_indices=True)
    (array([1, 3, 3, 3]), array([0, 1, 1, 3]))
    """
    return _running("cummax", x, "max", axis, return_indices)


@compiled
def cummin(x: Array, axis: int | None = None, *, return_indices: bool = False) -> Array:
    """The least item so far. Ties and NaNs are treated as in `cummax`.

    >>> cummin([8, 6, 7, 2])
    array([8, 6, 6, 2])
    """
    return _running("cummin", x, "min", axis, return_indices)


@compiled
def argmax(x: Array, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """The index of the greatest item: of equal ones, the first. A NaN beats every number, and -0 is below +0.

    >>> argmax([[1, 3, 3], [9, 0, 4]], axis=1)
    array([1, 0])
    """
    return _two_totals("argmax", x, "argmax", axis, keepdims)[1]


@compiled
def argmin(x: Array, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """The index of the least item. Ties and NaNs are treated as in `argmax`.

    >>> argmin([4, 2, 2])
    np.int64(1)
    """
    return _two_totals("argmin", x, "argmin", axis, keepdims)[1]


@compiled
def aminmax(x: Array, axis: int | None = None, *, keepdims: bool = False) -> tuple[Array, Array]:
    """The least item and the greatest.

    >>> aminmax([[1, 5], [4, 3]], axis=0)
    (array([1, 3]), array([4, 5]))
    """
    return _two_totals("aminmax", x, "range", axis, keepdims)


@compiled
def sum_and_squares(x: Array, axis: int | None = None, *, keepdims: bool = False) -> tuple[Array, Array]:
    """The sum of the items, and that of their squares. Halves are summed in float32.

    Integers are summed in 64 bits, or for JAX in 32 unless `jax_enable_x64` is set.

    >>> sum_and_squares([1, 2, 3])
    (np.int64(6), np.int64(14))
    """
    return _two_totals("sum_and_squares", x, "moments", axis, keepdims)
