"""Quantisation to 8 or 4 bits, along the last axis."""

import numpy as np

from . import _native
from ._libraries import Call, begin
from ._map_reduce import map_reduce
from ._types import FLOAT32, INT8, INT32, UINT8, Array, DTypeLike


def _options(call: Call, rows: Array, bits: int, group_size: int | None) -> tuple[int, int]:
    """Codes to a byte, and the group size as the library takes it."""
    if (bits := call.integer("bits", bits)) not in (4, 8):
        raise ValueError(call.says(f"bits is {bits}, but must be 8 or 4"))
    if rows.ndim == 0:
        raise ValueError(call.says("a scalar has no rows"))
    return 8 // bits, 0 if group_size is None else call.integer("group_size", group_size, 1, 2**63)


def quantize(
    x: Array, *, bits: int = 8, symmetric: bool = True, group_size: int | None = None
) -> tuple[Array, Array, Array]:
    """Codes `q`, `scale` and `zero_point`, such that `x` is about `(q - zero_point) * scale`.

    The last two have one item for each row of `x`, or for each `group_size` items of a row, and keep the last axis.
    Symmetric codes are int8 with zero points of 0, and the others uint8. With 4 bits two codes share a byte, the
    first in its low half. The work is done in float32, and a NaN or an infinity is refused.

    >>> quantize([-254.0, 3.0, 100.0])
    (array([-127,    2,   50], dtype=int8), array([2.], dtype=float32), array([0], dtype=int32))
    """
    if (found := _native.try_quantize(x, bits, symmetric, group_size)) is not None:
        return found
    with begin("quantize", x) as call:
        x = call.array("x", x, "biuf")
        per_byte, group = _options(call, x, bits, group_size)
        if call.dtype(x).accumulator is not FLOAT32:
            x = call.cast(x, FLOAT32)
        *rows, length = x.shape
        q = call.empty((*rows, -(-length // per_byte)), INT8 if symmetric else UINT8)
        scale = call.empty((*rows, -(-length // group) if group else 1), FLOAT32)
        zero_point = None if symmetric else call.empty(scale.shape, UINT8)
        call.run(_native.quantize, call.dense(x), q, scale, zero_point, 8 // per_byte, group, False)
        if symmetric:
            return q, scale, call.zeros(scale.shape, INT32)
        return q, scale, call.cast(zero_point, INT32)


def _zero_points(call: Call, zero_point: Array, top: int) -> Array:
    """As bytes, or None for symmetric codes, whose `top` is 0."""
    if zero_point is None:
        if top != 0:
            raise TypeError(call.says("q is uint8, so it needs a zero_point"))
        return None
    zero_point = call.array("zero_point", zero_point, "iu")
    if np.prod(zero_point.shape) != 0:
        for extreme in map_reduce(call, zero_point, "range"):
            call.integer("an item of zero_point", extreme.item(), 0, top + 1)
    return call.dense(call.cast(zero_point, UINT8)) if top != 0 else None


def dequantize(
    q: Array,
    scale: Array,
    zero_point: Array = None,
    *,
    bits: int = 8,
    group_size: int | None = None,
    length: int | None = None,
    dtype: DTypeLike = None,
) -> Array:
    """`(q - zero_point) * scale` for what `quantize` gave with the same options, in float32 or a half `dtype`.

    `length` is that of the original rows. It is needed only if it was odd, with 4 bits.

    >>> dequantize(*quantize([-14.0, 2.0, 6.0], bits=4), bits=4, length=3)
    array([-14.,   2.,   6.], dtype=float32)
    """
    if (found := _native.try_dequantize(q, scale, zero_point, bits, group_size, length, dtype)) is not None:
        return found
    with begin("dequantize", q, scale, zero_point) as call:
        q, scale = call.array("q", q), call.cast(call.floats("scale", scale), FLOAT32)
        per_byte, group = _options(call, q, bits, group_size)
        if call.dtype(q) not in (INT8, UINT8):
            raise TypeError(call.says(f"q has the dtype {call.dtype(q)}, but must have int8 or uint8"))
        result = FLOAT32 if dtype is None else call.parse_dtype(dtype)
        if result.accumulator is not FLOAT32:
            raise TypeError(call.says(f"dtype is {result}, but must be float32 or a half"))
        zero_point = _zero_points(call, zero_point, 0 if call.dtype(q) is INT8 else 2**bits - 1)
        most = q.shape[-1] * per_byte
        length = most if length is None else call.integer("length", length, max(most - per_byte + 1, 0), most + 1)
        out = call.empty((*q.shape[:-1], length), result)
        call.run(_native.quantize, out, call.dense(q), call.dense(scale), zero_point, 8 // per_byte, group, True)
        return out
