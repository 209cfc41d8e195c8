"""First-order linear recurrences."""

from functools import reduce

import numpy as np

from . import _native
from ._fold import number_bytes, reduced_shape
from ._libraries import Call, begin
from ._libraries.rounding import as_accumulator
from ._segments import segment_offsets
from ._types import COMPLEX64, Array, DType, Number, Shape


def _is_number(value: object) -> bool:
    """As in NumPy, Python's own numbers take the precision of the arrays that they meet."""
    return type(value) in (bool, int, float, complex)


def _result_dtype(call: Call, operands: list[Array]) -> DType:
    inexact = [x for x in operands if not _is_number(x) and call.dtype(x).kind in "fc"]
    strong = [x for x in operands if not _is_number(x) and not call.is_weak(x)]
    deciding = strong if any(call.dtype(x).kind in "fc" for x in strong) else inexact
    dtype = reduce(call.promote, map(call.dtype, deciding)) if deciding else call.float_dtype()
    is_complex = complex in map(type, operands) or any(call.dtype(x).kind == "c" for x in inexact)
    return call.promote(dtype, COMPLEX64) if is_complex else dtype


def _operand(call: Call, name: str, value: Array, dtype: DType, shape: Shape) -> Array:
    if _is_number(value):
        value = call.constant(as_accumulator(value, dtype))
    elif call.dtype(value).kind in "biu" or call.is_weak(value):
        value = call.cast(value, dtype.accumulator)
    extents = zip(value.shape[::-1], shape[::-1], strict=False)
    if value.ndim > len(shape) or any(own not in (1, needed) for own, needed in extents):
        raise ValueError(call.says(f"{name} has the shape {tuple(value.shape)}, which does not broadcast to {shape}"))
    return call.xp.broadcast_to(value, shape)


def linear_recurrence(
    a: Array,
    b: Array,
    *,
    axis: int | None = -1,
    initial: Number | Array = None,
    reverse: bool = False,
    offsets: Array = None,
) -> Array:
    """`h[t] = a[t] * h[t - 1] + b[t]` along `axis`, where `a` and `b` broadcast against each other.

    `initial` is the state before the first step: a number, or an array with one for each line, whose shape lacks the
    axis. With none, `h[0] = b[0]`. `offsets` cut the axis into sequences that each start from `initial`.
    Coefficients are multiplied together, which can overflow where a plain loop would not, and those near 1 drift
    over a long line. float64 avoids both.

    >>> linear_recurrence([2, 3, 1, 0], [1, 0, 5, 7])
    array([1., 3., 8., 7.])
    >>> linear_recurrence(0.5, [4, 4, 4], initial=16)
    array([12., 10.,  9.])
    """
    if (found := _native.try_recurrence(b, a, axis, initial, reverse, offsets)) is not None:
        return found
    with begin("linear_recurrence", b, a, initial, offsets) as call:
        given = {"a": a, "b": b} if initial is None else {"a": a, "b": b, "initial": initial}
        given = {name: value if _is_number(value) else call.array(name, value) for name, value in given.items()}
        dtype = _result_dtype(call, list(given.values()))
        shapes = [tuple(getattr(given[name], "shape", ())) for name in "ab"]
        try:
            shape = np.broadcast_shapes(*shapes)
        except ValueError:
            raise ValueError(
                call.says(f"a has the shape {shapes[0]} and b {shapes[1]}, which do not broadcast")
            ) from None
        (a, index), (b, _) = (call.along(_operand(call, name, given[name], dtype, shape), axis) for name in "ab")

        start, states = b"", None
        if _is_number(initial):
            start = number_bytes(call, initial, dtype)
        elif initial is not None:
            lines = reduced_shape(a.shape, index, keepdims=given["initial"].ndim == a.ndim)
            states = _operand(call, "initial", given["initial"], dtype, lines)
        if offsets is not None:
            offsets = segment_offsets(call, offsets)
        h = call.empty_like(b, a.shape, dtype)
        call.run(_native.recurrence, a, b, h, index, bool(reverse), start, states, offsets)
        return h
