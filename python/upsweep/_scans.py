"""Scans and reductions along an axis."""

from . import _native, _shortcut
from ._float_mode import in_ieee_mode
from ._fold import OPERATORS, plan, reduced_shape, with_extent, write
from ._libraries import Call, begin
from ._types import Array, DTypeLike, Number, Operator, Result


@in_ieee_mode
def scan_lines(
    call: Call,
    x: Array,
    op: Operator,
    axis: int | None,
    dtype: DTypeLike = None,
    out: Array = None,
    *,
    form: str = "inclusive",
    reverse: bool = False,
    initial: Number = None,
) -> Array:
    x, axis = call.along(call.items(x), axis)
    fold = plan(call, x, op, is_scan=True, initial=initial, dtype=dtype, out=out)
    shape = with_extent(x.shape, axis, x.shape[axis] + (form == "complete"))
    return write(
        call, fold, shape, out, lambda y: call.run(_native.lines, fold.items, y, axis, op, form, reverse, fold.initial)
    )


_RESULTS: dict[str, Result] = {
    op: "widened" if facts.grows else "floating" if facts.kinds == "f" else "real" for op, facts in OPERATORS.items()
}


def plain_scan(
    function: str, x: Array, op: Operator, axis: int | None, dtype: DTypeLike = None, out: Array = None
) -> Array:
    """An inclusive scan with no initial value."""
    if dtype is None and type(op) is str and op in _RESULTS:
        y = _shortcut.same_shape(function, _native.lines, x, axis, _RESULTS[op], out, op, "inclusive", False, b"")
        if y is not None:
            return y
    return scan_lines(begin(function, x), x, op, axis, dtype, out)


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
) -> Array:
    """The running total of `x` under `op`, along `axis` or else over the flattened array.

    An `exclusive` scan leaves each item out of its own total, and a `reverse` one starts at the far end. Every line
    starts from `initial`, which an exclusive "min" or "max" needs. `out` may be `x`. A "prod" can overflow and drift
    as `cumprod` does.

    >>> scan([4, 7, 2], exclusive=True, initial=10)
    array([10, 14, 21])
    >>> scan([[1, 5, 2], [4, 3, 0]], "max", axis=1, reverse=True)
    array([[5, 5, 2],
           [4, 3, 0]])
    """
    if not (exclusive or reverse) and initial is None:
        return plain_scan("scan", x, op, axis, dtype, out)
    form = "exclusive" if exclusive else "inclusive"
    return scan_lines(begin("scan", x), x, op, axis, dtype, out, form=form, reverse=bool(reverse), initial=initial)


def reduce(
    x: Array,
    op: Operator = "sum",
    *,
    axis: int | None = None,
    initial: Number = None,
    dtype: DTypeLike = None,
    keepdims: bool = False,
) -> Array:
    """The total of `x` under `op`, along `axis` or else of all items. It has the bits of the scan's last value.

    A "min" or a "max" of no items needs `initial`. A "prod" can overflow and drift as `cumprod` does.

    >>> reduce([[1, 2], [3, 4]], axis=0)
    array([4, 6])
    >>> reduce([], "min", initial=7)
    np.float64(7.0)
    """
    if initial is None and dtype is None and type(op) is str and op in _RESULTS:
        y = _shortcut.reduced("reduce", _native.lines, x, axis, _RESULTS[op], keepdims, op, "total", False, b"")
        if y is not None:
            return y
    return _reduce_lines(x, op, axis, initial, dtype, keepdims)


@in_ieee_mode
def _reduce_lines(x: Array, op: Operator, axis: int | None, initial: Number, dtype: DTypeLike, keepdims: bool) -> Array:
    call = begin("reduce", x)
    x = call.items(x)
    lines, index = call.along(x, axis)
    fold = plan(call, lines, op, is_scan=False, initial=initial, dtype=dtype)
    totals = call.empty(with_extent(lines.shape, index, 1), fold.dtype)
    call.run(_native.lines, fold.items, totals, index, op, "total", False, fold.initial)
    return call.result(totals.reshape(reduced_shape(x.shape, axis, keepdims=keepdims)))


def cumsum(a: Array, axis: int | None = None, dtype: DTypeLike = None, out: Array = None) -> Array:
    """The running sum, with the arguments of `numpy.cumsum`.

    >>> cumsum(np.array([200, 100, 250], np.uint8))
    array([200, 300, 550], dtype=uint64)
    """
    return plain_scan("cumsum", a, "sum", axis, dtype, out)


def cumprod(a: Array, axis: int | None = None, dtype: DTypeLike = None, out: Array = None) -> Array:
    """The running product, with the arguments of `numpy.cumprod`.

    Later items are multiplied together first. That can overflow where a loop would not, and factors near 1 drift over
    a long line. A `dtype` of float64 avoids both.

    >>> cumprod([1, 2, 3, 4])
    array([ 1,  2,  6, 24])
    """
    return plain_scan("cumprod", a, "prod", axis, dtype, out)


@in_ieee_mode
def _cumulative(
    call: Call, x: Array, op: Operator, axis: int | None, dtype: DTypeLike, out: Array, include_initial: bool
) -> Array:
    x = call.array("x", x)
    if axis is None and x.ndim > 1:
        raise ValueError(call.says(f"x has {x.ndim} dimensions, so axis is required"))
    if dtype is None and out is None:  # the Array API widens small integers, whatever the library's cumsum does
        dtype = call.own_dtypes[call.sum_dtype(call.dtype(x), is_scan=False)]
    return scan_lines(call, x, op, axis, dtype, out, form="complete" if include_initial else "inclusive")


def cumulative_sum(
    x: Array, /, *, axis: int | None = None, dtype: DTypeLike = None, out: Array = None, include_initial: bool = False
) -> Array:
    """The running sum, with the arguments of the Array API and of `numpy.cumulative_sum`.

    >>> cumulative_sum([1, 2, 3], include_initial=True)
    array([0, 1, 3, 6])
    """
    return _cumulative(begin("cumulative_sum", x), x, "sum", axis, dtype, out, include_initial)


def cumulative_prod(
    x: Array, /, *, axis: int | None = None, dtype: DTypeLike = None, out: Array = None, include_initial: bool = False
) -> Array:
    """The running product, with the arguments of the Array API and of `numpy.cumulative_prod`.

    It can overflow and drift as `cumprod` does.

    >>> cumulative_prod([2, 3], include_initial=True)
    array([1, 2, 6])
    """
    return _cumulative(begin("cumulative_prod", x), x, "prod", axis, dtype, out, include_initial)


def logcumsumexp(x: Array, axis: int | None = None) -> Array:
    """The logarithm of the running sum of `exp(x)`, without overflow.

    >>> logcumsumexp([-np.inf, 1000.0, 1000.0]).round(3)
    array([    -inf, 1000.   , 1000.693])
    """
    return plain_scan("logcumsumexp", x, "logsumexp", axis)
