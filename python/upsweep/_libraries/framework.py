"""What the rules of primitives need of a library that has derivatives and vmap."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from .._primitives.base import Arrays, Primitive, with_rank
from .._primitives.lines import GroupLines, Lines
from .._primitives.pointwise import Pointwise
from .._primitives.scans import Scan
from .._primitives.sorts import Sort
from .._types import Array, DType, Shape
from .base import Call


class Framework(Call):
    @abstractmethod
    def arange(self, count: int) -> Array:
        """In `index_dtype`."""

    @abstractmethod
    def full(self, shape: Shape, value: complex, dtype: DType) -> Array: ...

    @abstractmethod
    def detached(self, array: Array) -> Array: ...

    @abstractmethod
    def take_along(self, rows: Array, order: Array) -> Array:
        """Along the last axis."""

    @abstractmethod
    def put_along(self, rows: Array, order: Array) -> Array:
        """Undoes `take_along` of a permutation."""

    @abstractmethod
    def spread_along(self, rows: Array, places: Array, length: int) -> Array:
        """Rows of zeros of that length, with the items at their places, which are distinct."""

    @abstractmethod
    def permuted(self, array: Array, axes: Sequence[int]) -> Array: ...

    @abstractmethod
    def loop(self, primitive: Primitive, size: int, inputs: Arrays, are_mapped: Sequence[bool]) -> Arrays:
        """As `Primitive.batch`, with a call for each member of the batch."""

    def broadcast(self, array: Array, shape: Shape) -> Array:
        return self.xp.broadcast_to(array, shape)

    def lines(self, shape: Shape, axis: int, reverse: bool = False, offsets: Array = None) -> Lines:
        return Lines(self, shape, axis, reverse, offsets)

    def groups(
        self, shape: Shape, axis: int, reverse: bool, size: int, labels: Array, order: Array, offsets: Array
    ) -> Lines:
        return GroupLines(self, shape, axis, reverse, offsets, size=size, labels=labels, order=order)

    def sorted(self, vector: Array) -> Array:
        return self.apply(Sort(descending=False), vector)[0]

    def initial_state(self, initial: bytes, array: Array, accumulator: DType) -> Array:
        """As an array, whichever way it was given. None if there is none."""
        return self.full((), np.frombuffer(initial, accumulator.name).item(), accumulator) if initial else array

    def evaluate(self, formula: str, dtype: DType, x: Array, y: Array, z: Array = None) -> Array:
        rank = max(x.ndim, y.ndim, 0 if z is None else z.ndim)
        return self.apply(Pointwise(formula, dtype), *(with_rank(operand, rank) for operand in (x, y, z)))[0]

    def spread_like(self, array: Array, like: Array) -> Array:
        array = self.cast(array.real if self.dtype(like).kind == "f" else array, self.dtype(like))
        return array if array.shape == like.shape else self.broadcast(array, like.shape)

    def summed_like(self, gradient: Array, like: Array) -> Array:
        """That of an array that was broadcast and promoted."""
        if gradient.shape == like.shape and gradient.dtype == like.dtype:
            return gradient
        rank = len(like.shape)
        for axis in range(-1, -1 - gradient.ndim, -1):
            if gradient.shape[axis] != 1 and (axis < -rank or like.shape[axis] == 1):
                (gradient,) = self.apply(Scan("sum", "total", axis, self.dtype(gradient).accumulator), gradient, None)
        return self.spread_like(
            gradient.reshape(gradient.shape[gradient.ndim - rank :]) if gradient.ndim > rank else gradient, like
        )
