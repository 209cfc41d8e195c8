"""Scans and reductions along an axis."""

import math
from dataclasses import replace
from functools import partial

from . import _native
from ._compiling import compiled
from ._fold import OPERATORS, Fold, deliver, is_sequential, is_written_directly, longest_axis, plan_with_late
from ._libraries import GRADIENT_SHORTCUTS, Call, begin
from ._primitives.scans import NAN_STAND_INS, Scan
from ._types import Array, DTypeLike, Number, Operator, Order


def _plan(
    call: Call, x: Array, op: Operator, form: str, initial: Number, dtype: DTypeLike, out: Array, skip_nan: bool
) -> tuple[Fold, Array, bool]:
    """As `plan_with_late`, and whether the kernel has NaNs to skip."""
    planned = partial(plan_with_late, call, op=op, is_scan=form != "total", initial=initial, dtype=dtype, out=out)
    skips = bool(skip_nan) and call.dtype(x).kind in "fc"
    if skips and (result := planned(x[None][:0])[0].dtype).kind in "biu":  # the cast would lose them
        if not OPERATORS[op].grows:
            raise TypeError(call.says(f"with skip_nan, op {op!r} cannot turn {call.dtype(x)} into {result}"))
        x, skips = call.xp.where(call.xp.isnan(x), NAN_STAND_INS[op], x), False
    return *planned(x), skips


def _scan_lines(
    call: Call,
    x: Array,
    op: Operator,
    axis: int | None,
    dtype: DTypeLike,
    out: Array,
    form: str,
    reverse: bool = False,
    initial: Number = None,
    order: Order = "tree",
    skip_nan: bool = False,
) -> Array:
    x, axis = call.along(call.items(x), axis)
    fold, late, skips = _plan(call, x, op, form, initial, dtype, out, skip_nan)
    primitive = Scan(op, form, axis - x.ndim, fold.dtype, reverse, fold.initial, is_sequential(call, order), skips)
    if out is not None and is_written_directly(call, fold, primitive.shape(x), out) and late is None:
        primitive.fill(call, fold.items, None, out)
        return deliver(call, out, out)
    return deliver(call, call.apply(primitive, fold.items, late)[0], out)


def inclusive_scan(
    function: str, x: Array, op: Operator, axis: int | None, dtype: DTypeLike = None, out: Array = None
) -> Array:
    if (found := _native.try_scan(x, op, axis, dtype, out, "inclusive", False, None)) is not None:
        return found
    if dtype is None and out is None and (shortcut := GRADIENT_SHORTCUTS.get(type(x))):
        index = 0 if axis is None and x.ndim == 1 else axis
        if type(index) is int and -(rank := x.ndim) <= index < rank:
            found = shortcut(function, lambda own: Scan(op, "inclusive", index % rank - rank, own), x, None)
            if found is not None:
                return found
    with begin(function, x) as call:
        return _scan_lines(call, x, op, axis, dtype, out, "inclusive")


@compiled
def scan(
    x: Array,
    op: Operator = "sum",
    *,
    axis: int | None = None,
    exclusive: bool = False,
    reverse: bool = False,
    initial: Number = None,
    dtype: DTypeLike = None,
    out: Array = None,
    order: Order = "tree",
    skip_nan: bool = False,
) -> Array:
    """The running total of `x` under `op`, along `axis` or else over the flattened array.

    An `exclusive` scan leaves each item out of its own total, and a `reverse` one starts at the far end. Every line
    starts from `initial`, which an exclusive "min" or "max" needs. `out` may be `x`. A "prod" can overflow and drift
    as `cumprod` does. `order="sequential"` goes as a plain loop does, and gives floats the bits of `numpy.cumsum`.

    With `skip_nan`, a NaN counts as 0 in a "sum", 1 in a "prod" and -inf in a "logsumexp". A "min" or a "max" is NaN
    only while all its items are, as with `numpy.fmin`.

    >>> scan([4, 7, 2], exclusive=True, initial=10)
    array([10, 14, 21])
    >>> scan([[1, 5, 2], [4, 3, 0]], "max", axis=1, reverse=True)
    array([[5, 5, 2],
           [4, 3, 0]])
    """
    form = "exclusive" if exclusive else "inclusive"
    shortcut = _native.try_scan_numbers if skip_nan else _native.try_scan
    if order == "tree" and (found := shortcut(x, op, axis, dtype, out, form, reverse, initial)) is not None:
        return found
    with begin("scan", x) as call:
        return _scan_lines(call, x, op, axis, dtype, out, form, bool(reverse), initial, order, skip_nan)


def _lines_alone(call: Call, x: Array, totals: Scan, axis: int) -> Array:
    """The totals along an axis, unrounded and with no initial value."""
    first = replace(totals, axis=axis - x.ndim, dtype=totals.dtype.accumulator, initial=b"")
    return call.apply(first, x, None)[0]


def _is_exact(totals: Scan) -> bool:
    return OPERATORS[totals.op].picks or totals.dtype.kind in "biu"


def _all_axes(call: Call, x: Array, totals: Scan) -> tuple[Array, Scan]:
    """A vector with the same total. Under an exact operator, it is made with no copy of the items."""
    if _is_exact(totals):
        x = call.flat_in_any_order(x)
        if x.ndim > 1 and 0 not in x.shape:
            x = _lines_alone(call, x, totals, longest_axis(x.shape))
    return call.flat(x), totals


def _some_axes(call: Call, x: Array, totals: Scan, axes: list[int]) -> tuple[Array, Scan]:
    """The array with those axes as one, which is a copy unless they are neighbours.

    To make that copy small, the last neighbours are reduced first wherever that keeps the bits. In the tree order it
    does if they hold a power of two of items, which are then a block.
    """
    if not axes:
        return x[..., None], totals
    last = axes[-1]
    first = next(axis for i, axis in enumerate(axes) if last - axis == len(axes) - 1 - i)
    length = math.prod(x.shape[first : last + 1])
    x = x if first == last else x.reshape(*x.shape[:first], length, *x.shape[last + 1 :])
    totals, others = replace(totals, axis=first - x.ndim), [axis for axis in axes if axis < first]
    if not others:
        return x, totals
    if call.has_values(x) and length > 1 and (_is_exact(totals) or (length.bit_count() == 1 and not totals.sequential)):
        x = _lines_alone(call, x, totals, first)
        totals = replace(totals, skips_nan=totals.skips_nan and OPERATORS[totals.op].picks)
    start = first - len(others)
    x = call.xp.moveaxis(x, tuple(others), tuple(range(start, first)))
    return x.reshape(*x.shape[:start], math.prod(x.shape[start : first + 1]), *x.shape[first + 1 :]), totals


def _axes(call: Call, x: Array, given: tuple[int, ...]) -> list[int]:
    axes = sorted(call.along(x, call.integer("axis", axis))[1] for axis in given)
    if len(set(axes)) != len(axes):
        raise ValueError(call.says(f"axis is {given}, which names an axis twice"))
    return axes


@compiled
def reduce(
    x: Array,
    op: Operator = "sum",
    *,
    axis: int | tuple[int, ...] | None = None,
    initial: Number = None,
    dtype: DTypeLike = None,
    keepdims: bool = False,
    out: Array = None,
    order: Order = "tree",
    skip_nan: bool = False,
) -> Array:
    """The total of `x` under `op`, along `axis` or else of all items.

    It has the bits of the last value of the scan with the same `order` and `skip_nan`. Several axes count as one,
    flattened in C order.

    A "min" or a "max" of no items needs `initial`. A "prod" can overflow and drift as `cumprod` does.

    >>> reduce([[1, 2], [3, 4]], axis=0)
    array([4, 6])
    >>> reduce([], "min", initial=7)
    np.float64(7.0)
    >>> reduce([[[1, np.nan]], [[2, 4]]], axis=(0, 2), skip_nan=True)
    array([7.])
    """
    if order == "tree" and out is None:
        shortcut = _native.try_reduce_numbers if skip_nan else _native.try_reduce
        if (found := shortcut(x, op, axis, dtype, keepdims, initial)) is not None:
            return found
    with begin("reduce", x) as call:
        x = call.items(x)
        axes = None if axis is None else _axes(call, x, axis if isinstance(axis, tuple) else (axis,))
        shape = tuple(1 if axes is None or i in axes else extent for i, extent in enumerate(x.shape))
        shape = (
            shape if keepdims else tuple(extent for i, extent in enumerate(shape) if axes is not None and i not in axes)
        )
        fold, late, skips = _plan(call, x, op, "total", initial, dtype, out, skip_nan)
        totals = Scan(op, "total", -1, fold.dtype, False, fold.initial, is_sequential(call, order), skips)
        if axes is None or x.ndim == 0:
            lines, totals = _all_axes(call, fold.items, totals)
        else:
            lines, totals = _some_axes(call, fold.items, totals, axes)
        is_direct = is_written_directly(call, fold, shape, out) and late is None
        if is_direct and shape and lines.shape == x.shape:
            totals.fill(call, lines, None, out)
            return deliver(call, out, out)
        return deliver(call, call.apply(totals, lines, late)[0].reshape(shape), out)


@compiled
def cumsum(a: Array, axis: int | None = None, dtype: DTypeLike = None, out: Array = None) -> Array:
    """The running sum, with the arguments of `numpy.cumsum`.

    >>> cumsum(np.array([200, 100, 250], np.uint8))
    array([200, 300, 550], dtype=uint64)
    """
    return inclusive_scan("cumsum", a, "sum", axis, dtype, out)


@compiled
def cumprod(a: Array, axis: int | None = None, dtype: DTypeLike = None, out: Array = None) -> Array:
    """The running product, with the arguments of `numpy.cumprod`.

    Later items are multiplied together first. That can overflow where a loop would not, and a product of many factors
    near 1 drifts from the exact value. A `dtype` of float64 avoids both.

    >>> cumprod([1, 2, 3, 4])
    array([ 1,  2,  6, 24])
    """
    return inclusive_scan("cumprod", a, "prod", axis, dtype, out)


def _cumulative(
    function: str, x: Array, op: Operator, axis: int | None, dtype: DTypeLike, out: Array, include_initial: bool
) -> Array:
    form = "complete" if include_initial else "inclusive"
    line = 0 if axis is None and getattr(x, "ndim", None) == 1 else axis
    if line is not None and (found := _native.try_scan(x, op, line, dtype, out, form, False, None)) is not None:
        return found
    with begin(function, x) as call:
        x = call.array("x", x)
        if axis is None and x.ndim > 1:
            raise ValueError(call.says(f"x has {x.ndim} dimensions, so axis is required"))
        if dtype is None and out is None:  # the Array API widens small integers, whatever the library's cumsum does
            dtype = call.own_dtypes[call.sum_dtype(call.dtype(x), is_scan=False)]
        return _scan_lines(call, x, op, axis, dtype, out, form)


@compiled
def cumulative_sum(
    x: Array, /, *, axis: int | None = None, dtype: DTypeLike = None, out: Array = None, include_initial: bool = False
) -> Array:
    """The running sum, with the arguments of the Array API and of `numpy.cumulative_sum`.

    >>> cumulative_sum([1, 2, 3], include_initial=True)
    array([0, 1, 3, 6])
    """
    return _cumulative("cumulative_sum", x, "sum", axis, dtype, out, include_initial)


@compiled
def cumulative_prod(
    x: Array, /, *, axis: int | None = None, dtype: DTypeLike = None, out: Array = None, include_initial: bool = False
) -> Array:
    """The running product, with the arguments of the Array API and of `numpy.cumulative_prod`.

    It can overflow and drift as `cumprod` does.

    >>> cumulative_prod([2, 3], include_initial=True)
    array([1, 2, 6])
    """
    return _cumulative("cumulative_prod", x, "prod", axis, dtype, out, include_initial)


@compiled
def logcumsumexp(x: Array, axis: int | None = None) -> Array:
    """The logarithm of the running sum of `exp(x)`, without overflow.

    >>> logcumsumexp([-np.inf, 1000.0, 1000.0]).round(3)
    array([    -inf, 1000.   , 1000.693])
    """
    return inclusive_scan("logcumsumexp", x, "logsumexp", axis)
