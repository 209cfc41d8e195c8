"""Casts, and the arithmetic of derivatives."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from .. import _native
from .._types import Array, DType
from .base import ITEM_BY_ITEM, Arrays, Blank, broadcast_shape, has_real_dtype
from .linear import Differentiable, Linear, divide, scale

if TYPE_CHECKING:
    from .._libraries.base import Call
    from .._libraries.framework import Framework


@dataclass(unsafe_hash=True)
class Cast(Differentiable):
    dtype: DType
    axis = ITEM_BY_ITEM

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        return (call.dense(call.convert(inputs[0], self.dtype)),)

    def path(self, call: Framework, known: Arrays, source: int, target: int) -> list[Linear]:
        return []


@dataclass(unsafe_hash=True)
class Pointwise(Differentiable):
    formula: str  # see pointwise_job.hpp
    dtype: DType
    axis = ITEM_BY_ITEM
    inputs = "x", "y", "z"
    broadcasts = True

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        return call.launch(_native.pointwise, self.formula, *inputs, Blank(broadcast_shape(*inputs), self.dtype))

    def shortcut(self, *inputs: Array) -> Arrays | None:
        found = _native.try_pointwise(*inputs, self.formula) if has_real_dtype(inputs[0], self.dtype) else None
        return None if found is None else (found,)

    def keeps(self) -> tuple[bool, ...]:
        multiplies = "product" in self.formula
        divides = self.formula == "quotient"
        return multiplies, multiplies or divides, self.formula == "sum_product", divides or self.formula == "share"

    def path(self, call: Framework, known: Arrays, source: int, target: int) -> list[Linear]:
        x, y, z, result = known
        if self.formula in ("product", "product_sum") and source < 2:
            return [scale(call, x if source else y)]
        if self.formula == "sum_product":
            return [scale(call, z if source < 2 else call.evaluate("sum", self.dtype.accumulator, x, y))]
        if self.formula == "quotient":
            return [scale(call, -result), divide(call, y)] if source else [divide(call, y)]
        if self.formula == "share":
            return [scale(call, -result if source else result)]
        return []
