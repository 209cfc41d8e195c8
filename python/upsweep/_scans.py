"""Scans and reductions along an axis."""

from . import _native
from ._compiling import compiled
from ._fold import (
    OPERATORS,
    Fold,
    deliver,
    is_sequential,
    is_written_directly,
    longest_axis,
    plan_with_late,
    reduced_shape,
)
from ._libraries import GRADIENT_SHORTCUTS, Call, begin
from ._primitives.scans import Scan
from ._types import Array, DTypeLike, Number, Operator, Order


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
) -> Array:
    x, axis = call.along(call.items(x), axis)
    fold, late = plan_with_late(call, x, op, is_scan=True, initial=initial, dtype=dtype, out=out)
    primitive = Scan(op, form, axis - x.ndim, fold.dtype, reverse, fold.initial, is_sequential(call, order))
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
) -> Array:
    """The running total of `x` under `op`, along `axis` or else over the flattened array.

    An `exclusive` scan leaves each item out of its own total, and a `reverse` one starts at the far end. Every line
    starts from `initial`, which an exclusive "min" or "max" needs. `out` may be `x`. A "prod" can overflow and drift
    as `cumprod` does. The `order` "sequential" is that of a plain loop, and gives floats the bits of `numpy.cumsum`.

    >>> scan([4, 7, 2], exclusive=True, initial=10)
    array([10, 14, 21])
    >>> scan([[1, 5, 2], [4, 3, 0]], "max", axis=1, reverse=True)
    array([[5, 5, 2],
           [4, 3, 0]])
    """
    form = "exclusive" if exclusive else "inclusive"
    if order == "tree" and (found := _native.try_scan(x, op, axis, dtype, out, form, reverse, initial)) is not None:
        return found
    with begin("scan", x) as call:
        return _scan_lines(call, x, op, axis, dtype, out, form, bool(reverse), initial, order)


def _totals(call: Call, fold: Fold, op: Operator, axis: int, late: Array = None, order: Order = "tree") -> Array:
    primitive = Scan(op, "total", axis - fold.items.ndim, fold.dtype, False, fold.initial, is_sequential(call, order))
    return call.apply(primitive, fold.items, late)[0]


def _in_any_order(call: Call, fold: Fold, op: Operator) -> Array:
    """A vector with the same total under an exact operator, made with no copy of the items."""
    items = call.flat_in_any_order(fold.items)
    if items.ndim > 1 and 0 not in items.shape:
        items = _totals(call, Fold(items, fold.dtype, b""), op, longest_axis(items.shape))
    return call.flat(items)


@compiled
def reduce(
    x: Array,
    op: Operator = "sum",
    *,
    axis: int | None = None,
    initial: Number = None,
    dtype: DTypeLike = None,
    keepdims: bool = False,
    order: Order = "tree",
) -> Array:
    """The total of `x` under `op`, along `axis` or else of all items. It has the bits of the last value of the
    scan in the same `order`.

    A "min" or a "max" of no items needs `initial`. A "prod" can overflow and drift as `cumprod` does.

    >>> reduce([[1, 2], [3, 4]], axis=0)
    array([4, 6])
    >>> reduce([], "min", initial=7)
    np.float64(7.0)
    """
    if order == "tree" and (found := _native.try_reduce(x, op, axis, dtype, keepdims, initial)) is not None:
        return found
    with begin("reduce", x) as call:
        x = call.items(x)
        lines, index = (x, 0) if axis is None else call.along(x, axis)
        fold, late = plan_with_late(call, lines, op, is_scan=False, initial=initial, dtype=dtype)
        if axis is None:
            is_exact = OPERATORS[op].picks or fold.dtype.kind in "biu"
            fold = fold._replace(items=_in_any_order(call, fold, op) if is_exact else call.flat(fold.items))
        return call.result(
            _totals(call, fold, op, index, late, order).reshape(reduced_shape(x.shape, axis, keepdims=keepdims))
        )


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

    Later items are multiplied together first. That can overflow where a loop would not, and factors near 1 drift over
    a long line. A `dtype` of float64 avoids both.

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
