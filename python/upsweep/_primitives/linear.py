"""Derivatives as chains of linear maps, so that one rule gives both the forward mode and the reverse mode.

The maps are made of primitives. So they can be differentiated again, and have the same bits everywhere.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

from .._types import Array, DType
from .base import Arrays, Primitive

if TYPE_CHECKING:
    from .._libraries.framework import Framework

Map = Callable[[Array, DType], Array]
"""If it rounds, it gives that dtype."""


class Linear(NamedTuple):
    forward: Map
    backward: Map

    @property
    def transposed(self) -> Linear:
        return Linear(self.backward, self.forward)


def scale(call: Framework, weights: Array, formula: str = "product") -> Linear:
    def either(x: Array, dtype: DType) -> Array:
        return call.evaluate(formula, dtype, x, weights)

    return Linear(either, either)


def divide(call: Framework, weights: Array) -> Linear:
    return scale(call, weights, "quotient")


def _follow(maps: Sequence[Map], value: Array, within: DType, last: DType) -> Array:
    for i, step in enumerate(maps, 1):
        value = step(value, last if i == len(maps) else within)
    return value


def _add(call: Framework, terms: Sequence[Array], dtype: DType) -> Array:
    return reduce(lambda x, y: call.evaluate("sum", dtype, x, y), terms)


class Differentiable(Primitive):
    @abstractmethod
    def path(self, call: Framework, known: Arrays, source: int, target: int) -> list[Linear] | None:
        """The maps from an input's tangent to a result's, but for broadcasts and casts. None if there is no effect."""

    def tangents(self, call: Framework, known: Arrays, of_inputs: Arrays) -> Arrays:
        def of_result(target: int, result: Array) -> Array:
            dtype = call.dtype(result)
            given = [(source, x) for source, x in enumerate(of_inputs) if x is not None and dtype.kind in "fc"]
            paths = [(path, x) for source, x in given if (path := self.path(call, known, source, target)) is not None]
            last = dtype if len(paths) == 1 else dtype.accumulator
            terms = [_follow([one.forward for one in path], x, dtype.accumulator, last) for path, x in paths]
            return call.spread_like(_add(call, terms, dtype.accumulator), result) if terms else None

        return tuple(of_result(target, result) for target, result in enumerate(known[len(self.inputs) :]))

    def gradients(self, call: Framework, known: Arrays, of_results: Arrays, needs: Sequence[bool]) -> Arrays:
        def of_input(source: int) -> Array:
            given = [(target, x) for target, x in enumerate(of_results) if x is not None]
            paths = [(path, x) for target, x in given if (path := self.path(call, known, source, target)) is not None]
            if not paths:
                return None
            own, within = call.dtype(known[source]), call.dtype(paths[0][1]).accumulator
            is_summed = len(paths) > 1 or self.broadcasts or self.inputs[source] in self.shared
            last = own if own.accumulator is within and not is_summed else within
            terms = [_follow([one.backward for one in path[::-1]], x, within, last) for path, x in paths]
            return call.summed_like(_add(call, terms, within), known[source])

        return tuple(of_input(source) if is_needed else None for source, is_needed in enumerate(needs))
