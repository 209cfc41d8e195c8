"""Conversions that round once, where a library would round to a wider float on the way.

Two roundings go wrong when the first lands on a tie of the second: 2^30 + 2^22 + 1 becomes 2^30 + 2^22 in float32, and
then 2^30 in bfloat16, though 2^30 + 2^23 is nearer. Rounding "to odd" first prevents that. It clears the low bits, and
sets the next one if any of them was set, so the value is exact in the wider float and on its own side of every tie.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._types import BFLOAT16, COMPLEX64, FLOAT32, FLOAT64, INT32, INT64, Array, DType

if TYPE_CHECKING:
    from .base import Call


def _to_odd(bits: Array, cleared: int) -> Array:
    low = (1 << cleared) - 1
    return (((bits & low) + low) | bits) & ~low


def as_accumulator(number: complex, result: DType) -> NDArray[Any]:
    """A Python number as a NumPy array. NumPy takes an int to float32 by way of float64."""
    if isinstance(number, int) and result.accumulator in (FLOAT32, COMPLEX64):
        number = _to_odd(number, max(number.bit_length() - 53, 0))
    return np.array(number, result.accumulator.name)


def ready_for(call: "Call", array: Array, result: DType) -> Array:
    """An array that PyTorch and JAX, which take a number to a half by way of float32, cast to `result` correctly."""
    given = call.dtype(array)
    if given is FLOAT64 and result.accumulator is not result:
        return _to_odd(array.view(call.own_dtypes[INT64]), 40).view(array.dtype)
    if given.kind not in "iu" or given.size < 4 or result is not BFLOAT16:
        return array
    magnitude = abs(call.convert(array, FLOAT32))
    bits = array.view(call.own_dtypes[INT32 if given.size == 4 else INT64])
    for cleared in range(14, 8 * given.size - 10, 14):  # from 10 to 24 bits remain
        bits = call.xp.where(magnitude >= 2.0 ** (cleared + 10), _to_odd(bits, cleared), bits)
    return bits.view(array.dtype)
