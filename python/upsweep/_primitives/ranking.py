"""The primitives of `topk`, `searchsorted` and `sample`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .. import _native
from .._types import Array, DType
from .base import Arrays, Blank, Primitive, with_extent
from .linear import Differentiable, Linear

if TYPE_CHECKING:
    from .._libraries.base import Call
    from .._libraries.framework import Framework


@dataclass(unsafe_hash=True)
class Topk(Differentiable):
    k: int
    axis: int
    largest: bool
    dtype: DType  # of the indices
    results = 2

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        (x,) = inputs
        shape = with_extent(tuple(x.shape), self.axis, self.k)
        blanks = Blank(shape, call.dtype(x)), Blank(shape, self.dtype)
        return call.launch(_native.topk, call.dense(x), *blanks, self.k, x.ndim + self.axis, self.largest)

    def keeps(self) -> tuple[bool, ...]:
        return False, False, True

    def path(self, call: Framework, known: Arrays, source: int, target: int) -> list[Linear] | None:
        if target != 0:
            return None

        def swapped(x: Array) -> Array:
            order = list(range(x.ndim))
            order[self.axis], order[-1] = order[-1], order[self.axis]
            return x if self.axis == -1 else call.permuted(x, order)

        indices, length = swapped(known[2]), known[0].shape[self.axis]
        return [
            Linear(
                lambda x, _: swapped(call.take_along(swapped(x), indices)),
                lambda x, _: swapped(call.spread_along(swapped(x), indices, length)),
            )
        ]


@dataclass(unsafe_hash=True)
class Searchsorted(Primitive):
    """Both inputs have one dtype, and differ only in their last extents."""

    is_right: bool
    dtype: DType
    axis = -1
    inputs = "table", "values"

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        places = Blank(tuple(inputs[1].shape), self.dtype)
        return call.launch(_native.searchsorted, *map(call.dense, inputs), places, self.is_right)

    def batch(self, call: Framework, size: int, inputs: Arrays, are_mapped: Sequence[bool]) -> Arrays:
        table, values = inputs
        if are_mapped[0] or table.ndim != 1:
            return super().batch(call, size, inputs, are_mapped)
        return (call.apply(self, table, call.flat(values))[0].reshape(values.shape),)  # with no copies of the table


@dataclass(unsafe_hash=True)
class Sample(Primitive):
    """The other inputs and the result have the shape of the logits, with a last extent of 1."""

    numbers: tuple[float, int, float, float]  # for the options that have no array
    reports: bool | None  # the `check` of `sample`
    dtype: DType
    axis = -1
    inputs = "logits", "uniforms", "temperature", "top_k", "top_p", "min_p"

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        logits, uniforms, *arrays = (x if x is None else call.dense(x) for x in inputs)
        options = (each for pair in zip(arrays, self.numbers, strict=True) for each in pair)
        tokens = Blank(tuple(inputs[1].shape), self.dtype)
        return call.launch(
            _native.sample, logits, uniforms, tokens, *options, -1 if self.reports is None else int(self.reports)
        )

    def refuses_data(self, *inputs: Array) -> bool:
        if self.reports is None:  # only JAX asks
            return all(device.platform == "cpu" for device in inputs[0].devices())
        return self.reports
