"""The checked arguments of a call, and the user's operator as a function of flat lists."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.exceptions import AxisError

from .._fold import number_bytes
from .._libraries import begin
from .._primitives.base import with_extent, with_rank
from .._types import Array, DType, Shape
from .trees import Tree, built, flattened, leaves_of

Combine = Callable[[Tree, Tree], Tree]


class Misfit(TypeError):
    """The operator's result is not like its arguments. No way can run it, so this reaches the user."""


def _broadcasts(shape: Shape, to: Shape) -> bool:
    return len(shape) <= len(to) and all(own == 1 or own == n for own, n in zip(shape[::-1], to[::-1], strict=False))


class Operands:
    def __init__(self, function: str, fn: Combine, elems: Tree, axis: int, initial: Tree = None) -> None:
        given: list[Array] = []
        self.fn, self._nest = fn, flattened(elems, given)
        starts = None if initial is None else leaves_of(self._nest, initial)
        self.call = call = begin(function, *given, *(starts or ()))
        if not callable(fn):
            raise TypeError(call.says(f"fn is a {type(fn).__name__}, but must be a function of two arguments"))
        if not given:
            raise ValueError(call.says("elems has no array"))
        if initial is not None and starts is None:
            raise TypeError(call.says("initial must be nested as elems is, with a value for each array"))

        self.arrays = [call.array("an array of elems", x) for x in given]
        self.dtypes = list(map(call.dtype, self.arrays))
        axis, rank = call.integer("axis", axis), self.arrays[0].ndim
        self.axis = axis + rank if axis < 0 else axis
        for x in self.arrays:
            if not 0 <= self.axis < x.ndim:
                raise AxisError(axis, x.ndim, f"upsweep.{function}")
        self.length = self.arrays[0].shape[self.axis]
        if any(x.shape[self.axis] != self.length for x in self.arrays[1:]):
            shapes = ", ".join(str(tuple(x.shape)) for x in self.arrays)
            raise ValueError(call.says(f"the arrays of elems have the shapes {shapes}, which differ along axis {axis}"))
        self._starts = starts

    def initial(self) -> list[Array] | None:
        """As accumulators, each with the rank of its array."""
        return self._starts and list(map(self._start, self._starts, self.arrays, self.dtypes))

    def _start(self, given: Any, array: Array, dtype: DType) -> Array:
        call = self.call
        if isinstance(given, int | float | complex):
            start = call.constant(np.frombuffer(number_bytes(call, given, dtype), dtype.accumulator.name).reshape(()))
        elif call.dtype(start := call.array("initial", given)).fits_kind_of(dtype):
            start = call.cast(self._within(start, dtype), dtype.accumulator)
        else:
            raise ValueError(
                call.says(f"initial has the dtype {call.dtype(start)}, which the result's {dtype} cannot hold")
            )
        line = (*array.shape[: self.axis], *array.shape[self.axis + 1 :])
        if not _broadcasts(start.shape, line):
            raise ValueError(
                call.says(f"initial has the shape {tuple(start.shape)}, which does not broadcast to {line}")
            )
        return with_rank(start, len(line))[(*[slice(None)] * self.axis, None)]

    def _within(self, start: Array, dtype: DType) -> Array:
        """Refuses integers that a cast would wrap, if they can be read."""
        call = self.call
        if dtype.kind in "iu" and not np.can_cast(call.dtype(start).name, dtype.name) and call.has_values(start):
            values = call.to_host(start)
            for value in (values.min(), values.max()) if values.size else ():
                number_bytes(call, int(value), dtype)
        return start

    def spread(self, starts: Sequence[Array], count: int) -> list[Array]:
        """An initial value for each of so many steps of each line."""
        shapes = [with_extent(x.shape, self.axis, count) for x in self.arrays]
        return list(map(self.call.xp.broadcast_to, starts, shapes))

    def apply(self, *arrays: Any) -> list[Any]:
        """The operator, given the earlier arrays and then the later."""
        rest = iter(arrays)
        found = leaves_of(self._nest, self.fn(built(self._nest, rest), built(self._nest, rest)))
        if found is None or any(isinstance(x, tuple | list | dict | None) for x in found):
            raise Misfit(
                self.call.says("fn must return arrays that are nested as those of elems are; a list is a nest too")
            )
        return found

    def combined(self, earlier: Sequence[Array], later: Sequence[Array]) -> list[Array]:
        """The operator on real arrays. Its results get the shapes and dtypes of `later`."""
        call, results = self.call, []
        own = [x if call.library == "JAX" else call.join([x]) for x in (*earlier, *later)]  # which fn may change
        for i, (x, like) in enumerate(zip(self.apply(*own), later, strict=True)):
            x = call.array("a result of fn", x)
            self.require_kind(call.dtype(x), i)
            if not _broadcasts(x.shape, like.shape):
                raise Misfit(call.says(f"fn returns the shape {tuple(x.shape)} for arrays of {tuple(like.shape)}"))
            x = call.cast(x, call.dtype(like))
            results.append(x if x.shape == like.shape else call.xp.broadcast_to(x, like.shape))
        return results

    def require_kind(self, found: DType, index: int) -> None:
        if not found.fits_kind_of(self.dtypes[index]):
            raise Misfit(self.call.says(f"fn returns {found} for an array of {self.dtypes[index]}; cast elems first"))

    def nested(self, arrays: Sequence[Array]) -> Tree:
        return built(self._nest, map(self.call.result, arrays))
