"""Quantisation to 8 or 4 bits, along the last axis."""

import math
from dataclasses import dataclass

from . import _native
from ._compiling import compiled
from ._libraries import Call, begin
from ._map_reduce import map_reduce
from ._primitives.base import Arrays, Blank, Primitive
from ._types import FLOAT32, INT8, INT32, UINT8, Array, DType, DTypeLike


@dataclass(unsafe_hash=True)
class Quantize(Primitive):
    per_byte: int
    group: int
    symmetric: bool
    axis = -1
    results = 3

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        (x,) = inputs
        *rows, length = x.shape
        q = Blank((*rows, (length + self.per_byte - 1) // self.per_byte), INT8 if self.symmetric else UINT8)
        scale = Blank((*rows, (length + self.group - 1) // self.group if self.group else 1), FLOAT32)
        zero_point = None if self.symmetric else Blank(scale.extents, UINT8)
        found = call.launch(
            _native.quantize, call.dense(x), q, scale, zero_point, 8 // self.per_byte, self.group, False
        )
        return *found[:2], call.zeros(scale.extents, INT32) if self.symmetric else call.convert(found[2], INT32)

    def refuses_data(self, *inputs: Array) -> bool:
        return True


@dataclass(unsafe_hash=True)
class Dequantize(Primitive):
    per_byte: int
    group: int
    padding: int  # the codes at the end of a row that are no items
    dtype: DType
    axis = -1
    inputs = "q", "scale", "zero_point"

    def check(self, call: Call, *inputs: Array) -> None:
        q, _, zero_point = inputs
        if zero_point is not None and math.prod(zero_point.shape) != 0:
            below = 1 if call.dtype(q) is INT8 else 2 ** (8 // self.per_byte)
            for extreme in map_reduce(call, zero_point, "range"):
                call.integer("an item of zero_point", extreme.item(), 0, below)

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        q, scale, zero_point = inputs
        zero_point = None if call.dtype(q) is INT8 else call.dense(call.convert(zero_point, UINT8))
        out = Blank((*q.shape[:-1], q.shape[-1] * self.per_byte - self.padding), self.dtype)
        return call.launch(
            _native.quantize, out, call.dense(q), call.dense(scale), zero_point, 8 // self.per_byte, self.group, True
        )


def _options(call: Call, rows: Array, bits: int, group_size: int | None) -> tuple[int, int]:
    """Codes to a byte, and the group size as the library takes it."""
    if (bits := call.integer("bits", bits)) not in (4, 8):
        raise ValueError(call.says(f"bits is {bits}, but must be 8 or 4"))
    if rows.ndim == 0:
        raise ValueError(call.says("a scalar has no rows"))
    return 8 // bits, 0 if group_size is None else call.integer("group_size", group_size, 1, 2**63)


@compiled
def quantize(
    x: Array, *, bits: int = 8, symmetric: bool = True, group_size: int | None = None
) -> tuple[Array, Array, Array]:
    """Turns floats into codes of 8 or 4 bits, and returns `(q, scale, zero_point)`.

    `x` is about `(q - zero_point) * scale`. `scale` and `zero_point` have one item for each row of `x`, or for each
    `group_size` items of a row, and keep the last axis. Symmetric codes are int8 with zero points of 0, and the others
    uint8. With 4 bits two codes share a byte, the first in its low half. The work is done in float32, and a NaN or an
    infinity is refused.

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
        q, scale, zero_point = call.apply(Quantize(per_byte, group, bool(symmetric)), x)
        return q, scale, zero_point


@compiled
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
    """Undoes `quantize`, given the same options: `(q - zero_point) * scale`, in float32 or a 16-bit float `dtype`.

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
        if zero_point is not None:
            zero_point = call.array("zero_point", zero_point, "iu")
        elif call.dtype(q) is UINT8:
            raise TypeError(call.says("q is uint8, so it needs a zero_point"))
        most = q.shape[-1] * per_byte
        padding = (
            0 if length is None else int(most - call.integer("length", length, max(most - per_byte + 1, 0), most + 1))
        )
        return call.apply(Dequantize(per_byte, group, padding, result), q, scale, zero_point)[0]
