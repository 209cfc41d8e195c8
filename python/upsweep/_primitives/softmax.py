"""Softmax and its kin."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from .. import _native
from .._types import Array, DType, Shape
from .base import Arrays, Blank, with_extent
from .linear import Differentiable, Linear, scale

if TYPE_CHECKING:
    from .._libraries.base import Call
    from .._libraries.framework import Framework
    from .lines import Lines


def _less_mean(lines: Lines, shares: Array, t: Array) -> Array:
    call = lines.call
    within = call.dtype(shares).accumulator
    return lines.spread(-lines.totals.forward(call.evaluate("product", within, t, shares), within))


def _of_softmax(lines: Lines, shares: Array) -> Linear:
    def either(t: Array, dtype: DType) -> Array:
        return lines.call.evaluate("sum_product", dtype, t, _less_mean(lines, shares, t), shares)

    return Linear(either, either)


@dataclass(unsafe_hash=True)
class Softmax(Differentiable):
    form: str
    axis: int

    def shape(self, x: Array) -> Shape:
        return with_extent(x.shape, self.axis, 1) if self.form == "logsumexp" else tuple(x.shape)

    def fill(self, call: Call, x: Array, out: Array) -> Arrays:
        return call.launch(_native.softmax, call.dense(x), out, x.ndim + self.axis, self.form)

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        (x,) = inputs
        return self.fill(call, x, Blank(self.shape(x), call.dtype(x)))

    def shortcut(self, *inputs: Array) -> Arrays | None:
        found = _native.try_softmax(inputs[0], self.form, self.axis, True)
        return None if found is None else (found,)

    def keeps(self) -> tuple[bool, ...]:
        return self.form == "logsumexp", self.form != "logsumexp"

    def path(self, call: Framework, known: Arrays, source: int, target: int) -> list[Linear]:
        x, y = known
        lines = call.lines(x.shape, self.axis)
        within, totals = call.dtype(x).accumulator, lines.totals
        if self.form == "logsumexp":
            return [scale(call, call.apply(Softmax("softmax", self.axis), call.cast(x, within))[0]), totals]
        if self.form == "softmax":
            return [_of_softmax(lines, y)]
        shares = call.evaluate("share", within, y, call.full((), 0, within))
        return [
            Linear(
                lambda t, dtype: call.evaluate("sum", dtype, t, _less_mean(lines, shares, t)),
                lambda t, dtype: call.evaluate("product_sum", dtype, shares, -totals.forward(t, within), t),
            )
        ]


@dataclass(unsafe_hash=True)
class SegmentedSoftmax(Differentiable):
    axis: int
    inputs = "x", "offsets"
    shared = ("offsets",)

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        x, offsets = map(call.dense, inputs)
        out = Blank(tuple(x.shape), call.dtype(x))
        return call.launch(_native.segmented_softmax, x, out, offsets, x.ndim + self.axis)

    def refuses_data(self, *inputs: Array) -> bool:
        return True

    def keeps(self) -> tuple[bool, ...]:
        return False, True, True

    def path(self, call: Framework, known: Arrays, source: int, target: int) -> list[Linear]:
        _, offsets, y = known
        return [_of_softmax(call.lines(y.shape, self.axis, False, offsets), y)]
