"""Softmax and its kin."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from .. import _native
from .._types import Array, DType
from .base import Arrays, Blank, with_extent
from .linear import Differentiable, Linear, scale

if TYPE_CHECKING:
    from .._libraries.base import Call
    from .._libraries.framework import Framework


@dataclass(unsafe_hash=True)
class Softmax(Differentiable):
    form: str
    axis: int

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        (x,) = inputs
        shape = with_extent(x.shape, self.axis, 1) if self.form == "logsumexp" else tuple(x.shape)
        return call.launch(_native.softmax, call.dense(x), Blank(shape, call.dtype(x)), x.ndim + self.axis, self.form)

    def shortcut(self, *inputs: Array) -> Arrays | None:
        found = _native.try_softmax(inputs[0], self.form, self.axis, True)
        return None if found is None else (found,)

    def keeps(self) -> tuple[bool, ...]:
        return self.form == "logsumexp", self.form != "logsumexp"

    def path(self, call: Framework, known: Arrays, source: int, target: int) -> list[Linear]:
        x, y = known
        within, totals = call.dtype(x).accumulator, call.lines(x.shape, self.axis).totals
        if self.form == "logsumexp":
            return [scale(call, call.apply(Softmax("softmax", self.axis), call.cast(x, within))[0]), totals]
        shares = y if self.form == "softmax" else call.evaluate("share", within, y, call.full((), 0, within))

        def less_mean(t: Array) -> Array:
            return -totals.forward(call.evaluate("product", within, t, shares), within)

        def of_softmax(t: Array, dtype: DType) -> Array:
            return call.evaluate("sum_product", dtype, t, less_mean(t), shares)

        if self.form == "softmax":
            return [Linear(of_softmax, of_softmax)]
        return [
            Linear(
                lambda t, dtype: call.evaluate("sum", dtype, t, less_mean(t)),
                lambda t, dtype: call.evaluate("product_sum", dtype, shares, -totals.forward(t, within), t),
            )
        ]
