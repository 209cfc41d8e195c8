"""Scans, reductions and the softmax of the segments along an axis."""

from typing import cast

import numpy as np

from . import _native
from ._compiling import DEPENDS_ON_DATA, compiled, compiled_if
from ._fold import plan_with_late
from ._libraries import Call, begin
from ._libraries.framework import Framework
from ._primitives.groups import GroupFold
from ._primitives.segments import Segments, padded_offsets
from ._primitives.softmax import SegmentedSoftmax
from ._selection import count_nonzero, count_runs, flatnonzero
from ._types import Array, Number, Operator


def segment_offsets(call: Call, offsets: Array) -> Array:
    """The kernels check their values."""
    offsets = call.indices("offsets", offsets)
    if offsets.shape[0] == 0:
        raise ValueError(call.says("offsets is empty, but has one item more than there are segments"))
    return offsets


def _marks(call: Call, size: int, **ways: Array) -> tuple[str, Array]:
    given = [way for way, marks in ways.items() if marks is not None]
    if len(given) != 1:
        instead = f", not {' and '.join(given)}" if given else ""
        raise TypeError(call.says(f"give exactly one of offsets, flags and keys, by name{instead}"))
    (way,) = given
    if way == "offsets":
        return way, segment_offsets(call, ways[way])
    marks = call.vector(way, ways[way], "biuf")
    if marks.shape[0] != size:
        raise ValueError(call.says(f"{way} has {len(marks)} items, but x has {size} along the axis"))
    return way, marks


def _rows(call: Call, x: Array, axis: int) -> tuple[Array, int]:
    """The array, and the axis counted from the end."""
    if x.ndim == 0:
        raise ValueError(call.says("x has the shape (), but must have a dimension"))
    return x, call.along(x, call.integer("axis", axis))[1] - x.ndim


def _as_offsets(call: Call, way: str, marks: Array) -> Array:
    if way == "offsets":
        return marks
    if not call.has_values(marks):
        return padded_offsets(cast(Framework, call), way, marks)
    if (length := marks.shape[0]) == 0:
        return call.from_host(np.zeros(1, np.int64))
    heads = flatnonzero(marks[1:] != marks[:-1] if way == "keys" else marks[1:]) + 1
    return call.join([call.from_host(np.zeros(1, np.int64)), heads, call.from_host(np.full(1, length))])


@compiled
def segmented_scan(
    x: Array,
    op: Operator = "sum",
    *,
    offsets: Array = None,
    flags: Array = None,
    keys: Array = None,
    axis: int = 0,
    exclusive: bool = False,
    reverse: bool = False,
    initial: Number = None,
) -> Array:
    """Scans each segment along `axis` on its own, from `initial`, with the same bits as a `scan` of that segment.

    One of three vectors marks the segments. `offsets` go from 0 to the length of the axis, and segment i is
    `x[offsets[i]:offsets[i + 1]]`. With `flags`, a segment starts at the first item and wherever the flag is not
    zero. With `keys`, it is a run of equal keys. In `reverse`, the same segments are scanned from their far ends.

    >>> segmented_scan([1, 2, 3, 4], flags=[0, 0, 1, 0])
    array([1, 3, 3, 7])
    >>> segmented_scan([1, 2, 3, 4], offsets=[0, 2, 4], reverse=True)
    array([3, 2, 7, 4])
    """
    form = "exclusive" if exclusive else "inclusive"
    is_plain = type(axis) is int and axis == 0 and not reverse
    if is_plain and (found := _native.try_segments(x, op, form, initial, offsets, flags, keys)) is not None:
        return found
    with begin("segmented_scan", x, offsets, flags, keys) as call:
        x, axis = _rows(call, call.array("x", x), axis)
        way, marks = _marks(call, x.shape[axis], offsets=offsets, flags=flags, keys=keys)
        fold, late = plan_with_late(call, x, op, is_scan=True, initial=initial)
        if x.ndim == 1 and not reverse:
            return call.apply(Segments(op, form, way, fold.dtype, fold.initial), fold.items, late, marks)[0]
        rows = GroupFold(op, form, axis, fold.dtype, bool(reverse), fold.initial)
        return call.apply(rows, fold.items, late, None, None, _as_offsets(call, way, marks))[0]


@compiled_if(lambda options: options.get("offsets") is not None)
def segmented_reduce(
    x: Array,
    op: Operator = "sum",
    *,
    offsets: Array = None,
    flags: Array = None,
    keys: Array = None,
    axis: int = 0,
    initial: Number = None,
) -> Array:
    """The total of each segment, marked as for `segmented_scan`. A "min" or "max" of an empty one needs `initial`.

    >>> segmented_reduce([5, 6, 7], offsets=[0, 0, 2, 2, 3, 3])
    array([ 0, 11,  0,  7,  0])
    >>> segmented_reduce([[1, 2], [3, 4], [5, 6]], offsets=[0, 2, 3])
    array([[4, 6],
           [5, 6]])
    """
    is_plain = type(axis) is int and axis == 0
    if is_plain and (found := _native.try_segments(x, op, "total", initial, offsets, flags, keys)) is not None:
        return found
    with begin("segmented_reduce", x, offsets, flags, keys) as call:
        x, axis = _rows(call, call.array("x", x), axis)
        way, marks = _marks(call, x.shape[axis], offsets=offsets, flags=flags, keys=keys)
        fold, late = plan_with_late(call, x, op, is_scan=False, initial=initial)
        count = 0
        if way != "offsets":
            call.require_values(f"with {way} in place of offsets, {DEPENDS_ON_DATA}", marks)
            count = min(len(marks), 1) + count_nonzero(call, marks[1:]) if way == "flags" else count_runs(call, marks)
        if x.ndim == 1:
            return call.apply(Segments(op, "total", way, fold.dtype, fold.initial, count), fold.items, late, marks)[0]
        offsets = marks if way == "offsets" else _as_offsets(call, way, marks)[: count + 1]
        rows = GroupFold(op, "total", axis, fold.dtype, False, fold.initial)
        return call.apply(rows, fold.items, late, None, None, offsets)[0]


@compiled
def segmented_softmax(x: Array, offsets: Array, *, axis: int = 0) -> Array:
    """The `softmax` of each segment along `axis`, with the same bits as a call on that segment alone.

    >>> segmented_softmax([1000.0, 1000.0, -5.0], [0, 2, 3])
    array([0.5, 0.5, 1. ])
    """
    with begin("segmented_softmax", x, offsets) as call:
        x, axis = _rows(call, call.floats("x", x), axis)
        return call.apply(SegmentedSoftmax(axis), x, segment_offsets(call, offsets))[0]
