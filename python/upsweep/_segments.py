"""Scans and reductions of the segments of a vector."""

from . import _native
from ._compiling import DEPENDS_ON_DATA, compiled, compiled_if
from ._fold import plan_with_late
from ._libraries import Call, begin
from ._primitives.scans import Segments
from ._selection import count_nonzero, count_runs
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
        raise TypeError(call.says(f"give exactly one of offsets, flags and keys, not {' and '.join(given) or 'none'}"))
    (way,) = given
    if way == "offsets":
        return way, segment_offsets(call, ways[way])
    marks = call.vector(way, ways[way], "biuf")
    if marks.shape[0] != size:
        raise ValueError(call.says(f"{way} has {len(marks)} items, but x has {size}"))
    return way, marks


@compiled
def segmented_scan(
    x: Array,
    op: Operator = "sum",
    *,
    offsets: Array = None,
    flags: Array = None,
    keys: Array = None,
    exclusive: bool = False,
    initial: Number = None,
) -> Array:
    """Scans each segment of the vector `x` from `initial`, with the bits that it would get alone.

    One of three arguments marks the segments. `offsets` go from 0 to `len(x)`, and segment i is
    `x[offsets[i]:offsets[i + 1]]`. With `flags`, a segment starts at the first item and wherever the flag is not
    zero. With `keys`, it is a run of equal keys.

    >>> segmented_scan([1, 2, 3, 4], flags=[0, 0, 1, 0])
    array([1, 3, 3, 7])
    """
    form = "exclusive" if exclusive else "inclusive"
    if (found := _native.try_segments(x, op, form, initial, offsets, flags, keys)) is not None:
        return found
    with begin("segmented_scan", x, offsets, flags, keys) as call:
        x = call.vector("x", x)
        way, marks = _marks(call, x.shape[0], offsets=offsets, flags=flags, keys=keys)
        fold, late = plan_with_late(call, x, op, is_scan=True, initial=initial)
        return call.apply(Segments(op, form, way, fold.dtype, fold.initial), fold.items, late, marks)[0]


@compiled_if(lambda options: options.get("offsets") is not None)
def segmented_reduce(
    x: Array,
    op: Operator = "sum",
    *,
    offsets: Array = None,
    flags: Array = None,
    keys: Array = None,
    initial: Number = None,
) -> Array:
    """The total of each segment, marked as for `segmented_scan`. A "min" or "max" of an empty one needs `initial`.

    >>> segmented_reduce([5, 6, 7], offsets=[0, 0, 2, 2, 3, 3])
    array([ 0, 11,  0,  7,  0])
    """
    if (found := _native.try_segments(x, op, "total", initial, offsets, flags, keys)) is not None:
        return found
    with begin("segmented_reduce", x, offsets, flags, keys) as call:
        x = call.vector("x", x)
        way, marks = _marks(call, x.shape[0], offsets=offsets, flags=flags, keys=keys)
        fold, late = plan_with_late(call, x, op, is_scan=False, initial=initial)
        count = 0
        if way != "offsets":
            call.require_values(f"with {way} in place of offsets, {DEPENDS_ON_DATA}", marks)
            count = min(len(x), 1) + count_nonzero(call, marks[1:]) if way == "flags" else count_runs(call, marks)
        return call.apply(Segments(op, "total", way, fold.dtype, fold.initial, count), fold.items, late, marks)[0]
