"""An operator with its result's dtype and its initial value, and the array that a scan writes."""

import cmath
from typing import NamedTuple

import numpy as np

from . import _native
from ._libraries import Call
from ._libraries.rounding import as_accumulator
from ._types import Array, DType, DTypeLike, Number, Operator, Shape


class Facts(NamedTuple):
    """A row of the library's table of operators."""

    kinds: str  # of the results, as NumPy's letters
    grows: bool  # so small integers are widened
    picks: bool  # one of its operands, so any order gives the same bits


OPERATORS = {name: Facts(*row) for name, row in _native.operators.items()}


class Fold(NamedTuple):
    items: Array  # in a type that the kernel reads
    dtype: DType
    initial: bytes


def check_operator(call: Call, op: object) -> None:
    if not isinstance(op, str) or op not in OPERATORS:
        raise ValueError(call.says(f"op is {op!r}, but must be one of {', '.join(map(repr, OPERATORS))}"))


def is_sequential(call: Call, order: object) -> bool:
    if not isinstance(order, str) or order not in ("tree", "sequential"):
        raise ValueError(call.says(f"order is {order!r}, but must be 'tree' or 'sequential'"))
    return order == "sequential"


def plan(
    call: Call, x: Array, op: Operator, *, is_scan: bool, initial: Number, dtype: DTypeLike = None, out: Array = None
) -> Fold:
    check_operator(call, op)
    given = result = call.dtype(x)
    if out is not None:
        call.check_output(out)
        if out.dtype not in call.dtypes:
            raise call.unsupported(f"out has the dtype {out.dtype}")
    if dtype is not None:
        result = call.parse_dtype(dtype)
    elif out is not None:
        result = call.dtype_for_output(given, call.dtype(out))
    elif OPERATORS[op].grows:
        result = call.sum_dtype(given, is_scan=is_scan)
    elif OPERATORS[op].kinds == "f" and given.kind in "biu":
        result = call.float_dtype()
    if result.kind not in OPERATORS[op].kinds:
        raise TypeError(call.says(f"op {op!r} is not defined for {result}"))
    start = b"" if initial is None else number_bytes(call, initial, result)
    return Fold(x if given.widens_to(result) else call.cast(x, result), result, start)


def plan_with_late(
    call: Call, x: Array, op: Operator, *, is_scan: bool, initial: Number, dtype: DTypeLike = None, out: Array = None
) -> tuple[Fold, Array]:
    """As `plan`. An initial value that is traced or needs a gradient is returned too, as an accumulator."""
    is_late = getattr(initial, "shape", None) == () and call.owns(initial) and not call.has_values(initial)
    fold = plan(call, x, op, is_scan=is_scan, initial=None if is_late else initial, dtype=dtype, out=out)
    if not is_late:
        return fold, None
    late = call.array("initial", initial)
    if not call.dtype(late).fits_kind_of(fold.dtype):
        raise ValueError(
            call.says(f"initial has the dtype {call.dtype(late)}, which the result's {fold.dtype} cannot hold")
        )
    return fold, call.cast(late, fold.dtype.accumulator)


def number_bytes(call: Call, initial: Number, result: DType) -> bytes:
    """As the accumulator holds it. Rounding is allowed, but no other loss."""
    value = initial
    if getattr(initial, "shape", None) == ():
        call.refuse_gradient("initial", array := call.array("initial", initial))
        value = array.item()
    if not isinstance(value, int | float | complex):
        raise TypeError(call.says(f"initial is {initial!r}, but must be a number"))
    try:
        with np.errstate(over="ignore"):
            held = as_accumulator(value, result)
        fits = cmath.isfinite(held.item()) == cmath.isfinite(value) if result.kind in "fc" else held.item() == value
    except (OverflowError, TypeError, ValueError):
        fits = False
    if not fits:
        raise ValueError(call.says(f"initial is {value!r}, which the result's {result} cannot hold"))
    return held.tobytes()


def is_written_directly(call: Call, fold: Fold, shape: Shape, out: Array) -> bool:
    """Whether there is an `out` that a kernel can fill. Refuses one of another shape."""
    if out is not None and tuple(out.shape) != shape:
        raise ValueError(call.says(f"out has the shape {tuple(out.shape)}, but needs {shape}"))
    return out is not None and call.dtype(out) is fold.dtype and call.writes_directly(out, fold.items)


def takes_result(call: Call, out: Array, shape: Shape, dtype: DType, *sources: Array) -> bool:
    """Whether a kernel can fill `out`, which has no say in the result's dtype. Refuses one that does not fit."""
    call.check_output(out)
    if out.dtype not in call.dtypes or not dtype.fits_kind_of(call.dtype(out)):
        raise TypeError(call.says(f"out has the dtype {out.dtype}, which cannot hold the result's {dtype}"))
    return all(is_written_directly(call, Fold(x, dtype, b""), shape, out) for x in sources if x is not None)


def deliver(call: Call, written: Array, out: Array) -> Array:
    """What the caller gets of the array that a kernel has written."""
    if out is None:
        return call.result(written)
    if written is out:
        call.mark_written(out)
    else:
        out[...] = call.cast(written, call.dtype(out))
    return out


def reduced_shape(given: Shape, axis: int | None, *, keepdims: bool) -> Shape:
    """Of an array of that shape, given a valid axis."""
    gone = range(len(given)) if axis is None or not given else (axis % len(given),)
    return tuple(1 if i in gone else extent for i, extent in enumerate(given) if keepdims or i not in gone)


def longest_axis(shape: Shape) -> int:
    return max(range(len(shape)), key=shape.__getitem__)
