"""Compaction. A first pass counts, so that a result has exactly the memory that it needs."""

import math

from . import _native
from ._compiling import DEPENDS_ON_DATA, never_compiled
from ._histograms import count_small_integers
from ._libraries import Call, begin
from ._sorting import sort_rows
from ._types import BOOL, INT64, Array


def count_nonzero(call: Call, vector: Array) -> int:
    return call.run(_native.select, "indices", vector, None, None, None)


def count_runs(call: Call, vector: Array) -> int:
    return call.run(_native.select, "runs", vector, None, None, None)


def _indices(call: Call, flags: Array) -> Array:
    out = call.empty((count_nonzero(call, flags),), INT64)
    call.run(_native.select, "indices", flags, None, out, None)
    return out


def _items(call: Call, x: Array) -> Array:
    x = call.array("x", x, "biuf")
    call.require_values(DEPENDS_ON_DATA, x)
    call.refuse_gradient("x", x)
    return x


def _select(call: Call, what: str, x: Array, mask: Array) -> tuple[Array, int]:
    """The result, and the number of flags that are set."""
    x, mask = call.array("x", x), call.cast(call.array("mask", mask, "biuf"), BOOL)
    if mask.shape != x.shape[: mask.ndim]:
        raise ValueError(call.says(f"mask has the shape {tuple(mask.shape)}, but x has {tuple(x.shape)}"))
    call.require_values(DEPENDS_ON_DATA, mask)
    rest, flags = tuple(x.shape[mask.ndim :]), call.dense(call.flat(mask))
    if math.prod(rest) != 1 or not call.has_values(x):  # the library differentiates its own indexing
        indices = _indices(call, flags)
        order = indices if what == "kept" else call.join([indices, _indices(call, ~flags)])
        return call.take_rows(x.reshape(len(flags), *rest), order), len(indices)
    count = count_nonzero(call, flags)
    out = call.empty((count if what == "kept" else len(flags), *rest), call.dtype(x))
    call.run(_native.select, what, call.dense(call.flat(x)), flags, out, None)
    return out, count


@never_compiled
def compact(x: Array, mask: Array) -> Array:
    """`x[mask]`: the items whose flag is not zero, in order. The mask has the shape of `x`, or of its first axes.

    >>> compact([5, 6, 7], [True, False, True])
    array([5, 7])
    """
    if (found := _native.try_compact(x, mask, False)) is not None:
        return found
    with begin("compact", x, mask) as call:
        return _select(call, "kept", x, mask)[0]


@never_compiled
def stable_partition(x: Array, mask: Array) -> tuple[Array, int]:
    """`x[mask]` followed by `x[~mask]`, and the length of the first.

    >>> stable_partition([5, 6, 7], [False, True, False])
    (array([6, 5, 7]), 1)
    """
    if (found := _native.try_compact(x, mask, True)) is not None:
        return found  # type: ignore[no-any-return]
    with begin("stable_partition", x, mask) as call:
        return _select(call, "partition", x, mask)


@never_compiled
def flatnonzero(mask: Array) -> Array:
    """The indices of the flattened array's items that are not zero.

    >>> flatnonzero([0, 3, 0, -1])
    array([1, 3])
    """
    if (found := _native.try_flatnonzero(mask)) is not None:
        return found
    with begin("flatnonzero", mask) as call:
        mask = call.array("mask", mask, "biuf")
        call.require_values(DEPENDS_ON_DATA, mask)
        return call.result(_indices(call, call.dense(call.flat(mask))))


def _runs(call: Call, x: Array, return_counts: bool) -> tuple[Array, Array]:
    shape = (count_runs(call, x),)
    values, counts = call.empty(shape, call.dtype(x)), call.empty(shape, INT64) if return_counts else None
    call.run(_native.select, "runs", x, None, values, counts)
    return values, call.result(counts) if return_counts else None


@never_compiled
def unique_consecutive(x: Array, *, return_counts: bool = False) -> Array:
    """The first item of each run of equal ones in the flattened array, and with `return_counts` the runs' lengths.

    Each NaN is a run of its own.

    >>> unique_consecutive([7, 7, 8, 7], return_counts=True)
    (array([7, 8, 7]), array([2, 1, 1]))
    """
    if (found := _native.try_unique(x, False, return_counts)) is not None:
        return found
    with begin("unique_consecutive", x) as call:
        values, counts = _runs(call, call.dense(call.flat(_items(call, x))), return_counts)
        return (values, counts) if return_counts else values


@never_compiled
def unique(x: Array, *, return_counts: bool = False) -> Array:
    """The distinct items in ascending order, and with `return_counts` how often each occurs. All NaNs count as one.

    >>> unique([7, 7, 8, 7], return_counts=True)
    (array([7, 8]), array([3, 1]))
    """
    if (found := _native.try_unique(x, True, return_counts)) is not None:
        return found
    with begin("unique", x) as call:
        x = _items(call, x)
        if (counts := count_small_integers(call, x)) is not None:
            present = _indices(call, counts)
            values = call.convert(present, call.dtype(x))
            return (values, call.result(call.take_rows(counts, present))) if return_counts else values
        ordered, _ = sort_rows(call, x, None, descending=False)
        nans = count_nonzero(call, call.xp.isnan(ordered)) if call.dtype(ordered).kind == "f" else 0
        values, counts = _runs(call, ordered[: 1 - nans] if nans > 1 else ordered, return_counts)
        if return_counts and nans > 1:
            counts = call.join([counts[:-1], call.array("counts", [nans])])
        return (values, counts) if return_counts else values
