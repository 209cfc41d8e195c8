"""Draws tokens from logits."""

import math
from typing import Any

import numpy as np

from . import _native
from ._compiling import compiled
from ._libraries import Call, begin
from ._primitives.ranking import Sample
from ._types import FLOAT32, Array, Number, Shape

_NO_TOP_K = 2**63 - 1


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | np.integer | np.floating)


def _for_each_row(call: Call, name: str, array: Array, rows: Shape) -> Array:
    """With the shape that the primitive takes."""
    shape = tuple(array.shape)
    if len(shape) > len(rows) or any(
        own != 1 and own != extent for own, extent in zip(shape[::-1], rows[::-1], strict=False)
    ):
        raise ValueError(call.says(f"{name} has the shape {shape}, but the rows of logits have {rows}"))
    return (array if shape == rows else call.xp.broadcast_to(array, rows))[..., None]


def _option(call: Call, name: str, value: Any, default: float, rows: Shape) -> tuple[Array, Any]:
    """Its array or None, and the number to use in that case. The library checks the range."""
    if value is None:
        return None, default
    if not _is_number(value):
        return _for_each_row(call, name, call.array(name, value, "iu" if name == "top_k" else "biuf"), rows), default
    if name == "top_k":
        return None, min(call.integer(name, value, 1), _NO_TOP_K)
    if not (abs(value) < 2**128 if isinstance(value, int) else math.isfinite(value)):  # which a graph could not hold
        raise ValueError(call.says(f"{name} is {value}, but must be finite"))
    return None, float(value)


@compiled
def sample(
    logits: Array,
    uniforms: Array,
    *,
    temperature: Number | Array = 1,
    top_k: int | Array | None = None,
    top_p: Number | Array | None = None,
    min_p: Number | Array | None = None,
    check: bool | None = None,
) -> Array:
    """Draws an index along the last axis for each row of logits, given a uniform in [0, 1) for each.

    `top_k` keeps the k greatest logits, and of equal ones the earlier. `top_p` keeps the fewest of those whose share
    of their weight reaches p. `min_p` keeps those that have that share of the greatest weight. The draw is the first
    kept index whose running weight exceeds the uniform times the total. A temperature of 0 gives `argmax`. Each
    option is a number, or has one for each row. A row gets the same token in any batch, on any device.

    A row is bad if it has a NaN, a +inf or only -inf, or if its uniform or an option is out of range. On the CPU that
    raises a ValueError that names the row. On a GPU the call never waits, so the row gets the token -1.
    `check=True` waits and raises there too, and `check=False` gives -1 on the CPU too.

    >>> logits = np.log([[0.1, 0.6, 0.3]] * 3)
    >>> sample(logits, [0.05, 0.5, 0.95]), sample(logits, [0.05, 0.5, 0.95], top_p=0.8)
    (array([0, 1, 2]), array([1, 1, 2]))
    """
    if (found := _native.try_sample(logits, uniforms, temperature, top_k, top_p, min_p, check)) is not None:
        return found
    with begin("sample", logits, uniforms, temperature, top_k, top_p, min_p) as call:
        logits = call.array("logits", logits, "biuf")
        if logits.ndim == 0:
            raise ValueError(call.says("logits has no dimensions, but needs at least one"))
        if call.dtype(logits).accumulator is not FLOAT32:
            logits = call.cast(logits, FLOAT32)
        rows = tuple(logits.shape[:-1])
        with call.unrounded():
            if _is_number(uniforms):  # which a copy from the host would wait for
                uniforms = call.constant(np.array(uniforms, float))
            uniforms = _for_each_row(call, "uniforms", call.floats("uniforms", uniforms), rows)
        options = (
            _option(call, "temperature", temperature, 1.0, rows),
            _option(call, "top_k", top_k, _NO_TOP_K, rows),
            _option(call, "top_p", top_p, 1.0, rows),
            _option(call, "min_p", min_p, 0.0, rows),
        )
        arrays, numbers = zip(*options, strict=True)
        draw = Sample(numbers, check if check is None else bool(check), call.index_dtype())
        with call.unrounded():
            (tokens,) = call.apply(draw, logits, uniforms, *arrays)
        return call.result(tokens[..., 0])
