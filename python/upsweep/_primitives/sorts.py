"""Stable sorts of rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from .. import _native
from .._types import Array, DType
from .base import Arrays, Blank, Primitive
from .linear import Differentiable, Linear

if TYPE_CHECKING:
    from .._libraries.base import Call
    from .._libraries.framework import Framework


@dataclass(unsafe_hash=True)
class Argsort(Primitive):
    descending: bool
    dtype: DType
    axis = -1

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        (keys,) = inputs
        return call.launch(
            _native.sort, call.dense(keys), None, None, Blank(tuple(keys.shape), self.dtype), self.descending
        )


@dataclass(unsafe_hash=True)
class Sort(Differentiable):
    descending: bool
    axis = -1
    inputs: ClassVar[tuple[str, ...]] = ("keys",)

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        keys, *values = [(call.dense(x), Blank(tuple(x.shape), call.dtype(x))) for x in inputs]
        return call.launch(_native.sort, *keys, *(values[0] if values else (None, None)), self.descending)

    def keeps(self) -> tuple[bool, ...]:
        return True, *[False] * (2 * self.results - 1)

    def path(self, call: Framework, known: Arrays, source: int, target: int) -> list[Linear] | None:
        if source != target:
            return None
        (order,) = call.apply(Argsort(self.descending, call.index_dtype()), call.detached(known[0]))
        return [Linear(lambda x, _: call.take_along(x, order), lambda x, _: call.put_along(x, order))]


@dataclass(unsafe_hash=True)
class SortPairs(Sort):
    inputs = "keys", "values"
    results = 2
