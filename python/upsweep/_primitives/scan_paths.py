"""The derivatives of scans and reductions, by their items (source 0) and by their initial value (source 1).

A step y[t] = op(y[t - 1], x[t]) has the derivative `kept` by its first operand and `own` by its second. So the
tangent of a scan is a linear recurrence, dy[t] = kept[t] * dy[t - 1] + own[t] * dx[t]. Nothing is divided by an item,
so products are right at zeros.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from .._libraries.rounding import as_accumulator
from .._types import Array, DType
from .linear import Linear, divide, scale

if TYPE_CHECKING:
    from .lines import Lines

_COARSE = 256  # from here up, the rounding of a logarithm costs its exponential 8 bits or more


def fold_path(
    lines: Lines, op: str, form: str, initial: bytes, x: Array, late: Array, y: Array, source: int
) -> list[Linear]:
    call = lines.call
    if form == "complete":
        return [
            *fold_path(lines, op, "inclusive", initial, x, late, y[lines.steps(1, None)] if op != "sum" else y, source),
            lines.prepend,
        ]
    if op == "sum":
        return [] if source else [lines.totals if form == "total" else lines.sums(form)]
    dtype = call.dtype(y).accumulator
    start = call.initial_state(initial, late, dtype)
    if form == "total":
        return _total_path(lines, op, x, start, y, dtype, source)
    if form == "exclusive":  # the last item is in no result, even if it is not finite
        x = call.xp.where(lines.tails, 1, x)
    if form == "exclusive" or call.dtype(y) is not dtype:  # a half's rounding would be magnified
        y = lines.fold(x, op, "inclusive", dtype, initial, late)
    own, kept, after = _partials(lines, op, x, start, y, dtype)
    if source == 0:
        return [scale(call, own), lines.recurrence(kept), *after, *([lines.delay] if form == "exclusive" else [])]
    weights = lines.states(kept, call.full((), 0, dtype), dtype)
    for step in after:
        weights = step.forward(weights, dtype)
    return [scale(call, lines.previous(weights, 1) if form == "exclusive" else weights)]


def _partials(
    lines: Lines, op: str, x: Array, start: Array, y: Array, dtype: DType
) -> tuple[Array, Array, list[Linear]]:
    """`own`, `kept`, and the maps that follow their recurrence."""
    call = lines.call
    if op == "prod":
        return lines.previous(y, 1 if start is None else start), x, []
    if op != "logsumexp":
        wins = _is_picked(lines, x, y)  # of equal items the last, whose index `cummax` gives
        return wins, ~wins, []
    own = call.evaluate("share", dtype, x, y)
    kept = call.evaluate("share", dtype, lines.previous(y, -math.inf if start is None else start), y)
    # The shares should add up to 1, but four items of -1e9 have y = -1e9 in float32, and a share of 1 each.
    is_coarse = call.xp.isfinite(y) & (abs(y) >= _COARSE)
    return own, kept, [divide(call, call.xp.where(is_coarse, lines.states(kept, own, dtype), 1))]


def _is_picked(lines: Lines, x: Array, extreme: Array) -> Array:
    return x == extreme if lines.skips_nan else (x == extreme) | lines.call.xp.isnan(x)


def _total_path(lines: Lines, op: str, x: Array, start: Array, y: Array, dtype: DType, source: int) -> list[Linear]:
    call = lines.call
    if op == "prod":
        if source:
            return [scale(call, lines.fold(x, op, "total", dtype))]
        others = [lines.fold(x, op, "exclusive", dtype, backwards=backwards) for backwards in (False, True)]
        return [*(scale(call, weights) for weights in (*others, start) if weights is not None), lines.totals]

    # The weights are divided by their sum, so equal extremes share the gradient evenly.
    if op == "logsumexp":
        peak = lines.fold(call.detached(x), "max", "total", dtype, as_accumulator(-math.inf, dtype).tobytes())
        peak = peak if start is None else call.xp.maximum(peak, call.detached(start))
        weights = call.evaluate("share", dtype, x, lines.spread(peak))
        of_start = None if start is None else call.evaluate("share", dtype, start, peak)
    else:
        weights = _is_picked(lines, x, lines.spread(y))
        of_start = None if start is None else _is_picked(lines, call.cast(start, call.dtype(y)), y)
    total = lines.totals.forward(weights, dtype)
    total = total if start is None else call.evaluate("sum", dtype, total, of_start)
    share_out = divide(call, call.xp.where(total == 0, 1, total))
    return [scale(call, of_start), share_out] if source else [scale(call, weights), lines.totals, share_out]
