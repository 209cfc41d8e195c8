"""Tries an operator's associativity on the user's own data."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._libraries import Call
from .._types import Array
from .operands import Combine, Operands
from .trees import Tree

_WIDTHS = 1, 2, 4  # single items may hide a fault, as a mean that ignores its counts does


def _gaps(call: Call, left: Array, right: Array, operands: list[Array]) -> NDArray[Any]:
    """How far apart two results are, relative to the numbers that made them. Unequal integers are infinitely so."""
    first, second, *rest = (np.asarray(call.to_host(x)) for x in (left, right, *operands))
    differs = (first != second) & ((first == first) | (second == second))
    if first.dtype.kind not in "fc":
        return np.where(differs, np.inf, 0)
    with np.errstate(all="ignore"):
        sizes = np.nan_to_num(np.abs([first, second, *rest]), nan=0, posinf=0).max(axis=0)
        gaps = np.abs(first - second) / np.maximum(sizes, np.median(sizes))  # a small result may be a cancellation
    return np.where(differs, np.nan_to_num(gaps, nan=np.inf), 0)


def check_associative(
    fn: Combine, elems: Tree, axis: int = 0, *, samples: int = 256, tolerance: float | None = None
) -> None:
    """Raises a `ValueError` if `fn(fn(a, b), c)` and `fn(a, fn(b, c))` differ somewhere in `elems`.

    It tries up to `samples` places along the axis, where `a`, `b` and `c` are the totals of three adjacent runs of 1, 2
    or 4 items. Floats may differ by `tolerance` times their size, which by default is the square root of their
    epsilon. Passing is evidence, not proof.

    >>> check_associative(lambda a, b: (a + b) / 2, np.array([1.0, 2.0, 4.0]))
    Traceback (most recent call last):
    ValueError: upsweep.check_associative: fn is not associative on items 0 to 2: fn(fn(a, b), c) has 2.75 where \
fn(a, fn(b, c)) has 2.0
    """
    operands = Operands("check_associative", fn, elems, axis)
    call, length, before = operands.call, operands.length, [slice(None)] * operands.axis
    call.require_values("it reads the data", *operands.arrays)
    samples = call.integer("samples", samples, least=1)
    if tolerance is not None and not tolerance >= 0:
        raise ValueError(call.says(f"tolerance is {tolerance!r}, but must not be negative"))
    if length < 3:
        raise ValueError(call.says(f"elems has {length} items along the axis, but it takes 3 to try"))

    def total(firsts: NDArray[Any], width: int) -> list[Array]:
        if width > 1:
            return operands.combined(total(firsts, width // 2), total(firsts + width // 2, width // 2))
        taken = [x[(*before, call.from_host(firsts))] for x in operands.arrays]
        return [call.cast(x, call.dtype(x).accumulator) for x in taken]

    draw = np.random.default_rng(0)
    for width in (width for width in _WIDTHS if 3 * width <= length):
        places = length - 3 * width + 1
        firsts = np.sort(draw.choice(places, min(samples, places), replace=False))
        a, b, c = (total(firsts + i * width, width) for i in range(3))
        left, right = operands.combined(operands.combined(a, b), c), operands.combined(a, operands.combined(b, c))
        for first, second, *given in zip(left, right, a, b, c, strict=True):
            gaps, dtype = _gaps(call, first, second, given), call.dtype(first)
            usual = np.finfo(dtype.name).eps ** 0.5 if dtype.kind in "fc" else 0
            if gaps.max(initial=0) > (usual if tolerance is None else tolerance):
                worst = np.unravel_index(gaps.argmax(), gaps.shape)
                item = firsts[worst[operands.axis]]
                raise ValueError(
                    call.says(
                        f"fn is not associative on items {item} to {item + 3 * width - 1}: fn(fn(a, b), c) has "
                        f"{call.to_host(first)[worst]} where fn(a, fn(b, c)) has {call.to_host(second)[worst]}"
                    )
                )
