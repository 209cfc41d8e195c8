"""First-order linear recurrences."""

from dataclasses import replace
from functools import reduce

import numpy as np

from . import _native
from ._compiling import compiled
from ._fold import deliver, is_sequential, number_bytes, reduced_shape, takes_result
from ._libraries import GRADIENT_SHORTCUTS, Call, begin
from ._libraries.rounding import as_accumulator
from ._primitives.base import Arrays, broadcast_shape, with_extent, with_rank
from ._primitives.recurrence import Recurrence
from ._segments import segment_offsets
from ._types import COMPLEX64, Array, DType, Number, Order, Shape


def is_number(value: object) -> bool:
    """As in NumPy, Python's own numbers take the precision of the arrays that they meet."""
    return type(value) in (bool, int, float, complex)


def result_dtype(call: Call, operands: list[Array]) -> DType:
    inexact = [x for x in operands if not is_number(x) and call.dtype(x).kind in "fc"]
    strong = [x for x in operands if not is_number(x) and not call.is_weak(x)]
    deciding = strong if any(call.dtype(x).kind in "fc" for x in strong) else inexact
    dtype = reduce(call.promote, map(call.dtype, deciding)) if deciding else call.float_dtype()
    is_complex = complex in map(type, operands) or any(call.dtype(x).kind == "c" for x in inexact)
    return call.promote(dtype, COMPLEX64) if is_complex else dtype


def _operand(call: Call, value: Array, dtype: DType) -> Array:
    if is_number(value):
        return call.constant(as_accumulator(value, dtype))
    return call.cast(value, dtype.accumulator) if call.dtype(value).kind in "biu" or call.is_weak(value) else value


def _broadcasts(array: Array, shape: Shape) -> bool:
    extents = zip(array.shape[::-1], shape[::-1], strict=False)
    return array.ndim <= len(shape) and all(own == 1 or own == needed for own, needed in extents)


def broadcast_operands(call: Call, a: Array, b: Array, dtype: DType) -> tuple[Array, Array, Shape]:
    """Both as arrays that a kernel reads, and the shape to which they broadcast."""
    a, b = _operand(call, a, dtype), _operand(call, b, dtype)
    rank = max(a.ndim, b.ndim)
    shape = broadcast_shape(with_rank(a, rank), with_rank(b, rank))
    if not (_broadcasts(a, shape) and _broadcasts(b, shape)):
        raise ValueError(call.says(f"a has the shape {tuple(a.shape)} and b {tuple(b.shape)}, which do not broadcast"))
    return a, b, shape


def _states(call: Call, states: Array, shape: Shape, axis: int) -> Array:
    """With the rank of the result."""
    lines = reduced_shape(shape, axis, keepdims=states.ndim == len(shape))
    if not _broadcasts(states, lines):
        raise ValueError(call.says(f"initial has the shape {tuple(states.shape)}, which does not broadcast to {lines}"))
    return states if states.ndim == len(shape) else with_rank(states, len(lines))[(*[slice(None)] * axis, None)]


def _with_gradient(a: Array, b: Array, axis: int | None, reverse: bool) -> Array:
    shortcut = GRADIENT_SHORTCUTS.get(type(b))
    if (
        shortcut is None
        or type(a) not in GRADIENT_SHORTCUTS
        or type(axis) is not int
        or not -(rank := b.ndim) <= axis < rank == a.ndim
    ):
        return None
    return shortcut("linear_recurrence", lambda own: Recurrence(axis % rank - rank, reverse, own), a, b, None, None)


def _with_last_states(call: Call, primitive: Recurrence, inputs: Arrays) -> Arrays:
    """As the primitive's own method, in steps that can be traced and differentiated."""
    dtype, axis, (_, _, states, offsets) = primitive.dtype.accumulator, primitive.axis, inputs
    (h,) = call.apply(replace(primitive, dtype=dtype), *inputs)
    length = h.shape[axis]
    offsets = call.constant(np.arange(2)) * length if offsets is None else call.cast(offsets, call.index_dtype())
    if states is None:
        states = call.constant(np.frombuffer(primitive.initial or bytes(dtype.size), dtype.name).reshape(()))
    after = [slice(None)] * (-1 - axis)
    has_steps = (offsets[1:] > offsets[:-1])[(..., *[None] * len(after))]
    ends = (offsets[:-1] if primitive.reverse else offsets[1:] - 1) % max(length, 1)
    picked = h[(..., ends, *after)] if length else call.zeros(with_extent(h.shape, axis, ends.shape[0]), dtype)
    return call.cast(h, primitive.dtype), call.xp.where(has_steps, picked, call.cast(states, dtype))


@compiled
def linear_recurrence(
    a: Array,
    b: Array,
    *,
    axis: int | None = -1,
    initial: Number | Array = None,
    reverse: bool = False,
    offsets: Array = None,
    order: Order = "tree",
    return_last_state: bool = False,
    out: Array = None,
) -> Array:
    """`h[t] = a[t] * h[t - 1] + b[t]` along `axis`, where `a` and `b` broadcast against each other.

    `initial` is the state before the first step: a number, or an array with one for each line, whose shape lacks the
    axis. With none, `h[0] = b[0]`. `offsets` cut the axis into sequences that each start from `initial`.
    `out` receives `h`, and may be `a` or `b`.

    By default coefficients are multiplied together. That can overflow where a plain loop would not, and those near 1
    lose accuracy over a long line. float64 avoids both. So does `order="sequential"`, which is the plain loop.

    `return_last_state` adds a second result: the state after each line. In the sequential order, pass it as the next
    call's `initial`, and the two calls give the same bits as one. With `offsets` it keeps the axis and has a state for
    each sequence, so it cannot be an `initial`. For halves it is float32, and asking for it makes their gradients use
    the unrounded states.

    >>> linear_recurrence([2, 3, 1, 0], [1, 0, 5, 7])
    array([1., 3., 8., 7.])
    >>> linear_recurrence(0.5, [4, 4, 4], initial=16)
    array([12., 10.,  9.])
    """
    if order == "tree" and not return_last_state and out is None:
        if (found := _native.try_recurrence(b, a, axis, initial, reverse, offsets)) is not None:
            return found
        if initial is None and offsets is None and (found := _with_gradient(a, b, axis, reverse)) is not None:
            return found
    with begin("linear_recurrence", b, a, initial, offsets) as call:
        given = {"a": a, "b": b} if initial is None else {"a": a, "b": b, "initial": initial}
        given = {name: value if is_number(value) else call.array(name, value) for name, value in given.items()}
        dtype = result_dtype(call, list(given.values()))
        if order != "tree" or return_last_state:  # The last state of halves does not widen the next call.
            own = result_dtype(call, [given["a"], given["b"]])
            dtype = own if own.accumulator is dtype else dtype
        a, b, shape = broadcast_operands(call, given["a"], given["b"], dtype)
        rank = len(shape)
        (a, index), (b, _) = (
            call.along(call.xp.broadcast_to(x, shape) if axis is None else with_rank(x, rank), axis) for x in (a, b)
        )

        start, states = b"", None
        if is_number(initial):
            start = number_bytes(call, initial, dtype)
        elif initial is not None:
            states = _states(call, _operand(call, given["initial"], dtype), broadcast_shape(a, b), index)
        if offsets is not None:
            offsets = segment_offsets(call, offsets)
        primitive = Recurrence(index - a.ndim, bool(reverse), dtype, start, is_sequential(call, order))
        inputs = a, b, states, offsets
        is_direct = out is not None and takes_result(call, out, broadcast_shape(a, b), dtype, *inputs)
        if is_direct and not return_last_state and (states is None or states.shape != out.shape):
            primitive.fill(call, inputs, out)
            return deliver(call, out, out)
        if not return_last_state:
            (h,) = call.apply(primitive, *inputs)
            return h if out is None else deliver(call, h, out)
        if all(x is None or call.has_values(x) for x in inputs):
            h, last = primitive.with_last_states(call, *inputs)
        else:
            h, last = _with_last_states(call, primitive, inputs)
        return h if out is None else deliver(call, h, out), call.result(
            last if offsets is not None else last.reshape(reduced_shape(h.shape, index, keepdims=False))
        )
