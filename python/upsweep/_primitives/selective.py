"""The selective scan, its backward pass and its decoding step, which selective_job.hpp defines."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from .. import _native
from .._types import FLOAT32, Array, Shape
from .base import Arrays, Blank, Primitive

if TYPE_CHECKING:
    from .._libraries.base import Call
    from .._libraries.framework import Framework

_LAYER = "x", "dt", "a", "b", "c", "d", "z", "bias"


def _like(call: Call, array: Array) -> Blank:
    return Blank(tuple(array.shape), call.dtype(array))


def _only_needed(gradients: Sequence[Array], needs: Sequence[bool]) -> Arrays:
    """The offsets have none."""
    return tuple([x if is_needed else None for x, is_needed in zip((*gradients, None), needs, strict=True)])


@dataclass(unsafe_hash=True)
class SelectiveScan(Primitive):
    layout: str  # channels, heads, or swapped: channels, but with items of (batch, time, channels)
    softplus: bool
    axis = None
    inputs: ClassVar[tuple[str, ...]] = *_LAYER, "initial", "offsets"

    def _launch(self, call: Call, inputs: Arrays, last: Blank | None) -> Arrays:
        offsets = inputs[-1] if inputs[-1] is None else call.dense(inputs[-1])
        blanks = _like(call, inputs[0]), last
        return call.launch(_native.selective, self.layout, self.softplus, *inputs[:-1], offsets, *blanks)

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        return self._launch(call, inputs, None)

    def shortcut(self, *inputs: Array) -> Arrays | None:
        if inputs[-1] is not None:
            return None
        return _native.try_selective(self.layout, self.softplus, self.results == 2, *inputs[:-1])

    def gradient_shortcut(
        self, outlines: Sequence[object], kept: Arrays, of_result: Array, needs: Sequence[bool]
    ) -> Arrays | None:
        *layer, offsets = kept[: len(self.inputs)]
        if self.results == 2 or offsets is not None:
            return None
        found = _native.try_selective_adjoint(self.layout, self.softplus, of_result, *layer)
        return None if found is None else _only_needed(found, needs)

    def refuses_data(self, *inputs: Array) -> bool:
        return inputs[-1] is not None

    def keeps(self) -> tuple[bool, ...]:
        return (True,) * len(self.inputs) + (False,) * self.results

    def tangents(self, call: Framework, known: Arrays, of_inputs: Arrays) -> Arrays:
        raise NotImplementedError(call.says("it has gradients in reverse mode, but no forward mode"))

    def gradients(self, call: Framework, known: Arrays, of_results: Arrays, needs: Sequence[bool]) -> Arrays:
        inputs, (of_y, of_last, *_) = known[: len(self.inputs)], (*of_results, None)
        if of_y is None:
            of_y = call.broadcast(call.full((), 0, call.dtype(inputs[0])), inputs[0].shape)
        found = call.apply(SelectiveAdjoint(self.layout, self.softplus), *inputs, of_y, of_last)
        return _only_needed(found, needs)


@dataclass(unsafe_hash=True)
class SelectiveScanWithLast(SelectiveScan):
    results = 2

    def _states(self, x: Array, a: Array, b: Array, offsets: Array) -> Shape:
        """If a rank is wrong, the library names that array before it looks at these."""
        has_heads = self.layout == "heads"
        if (x.ndim, (b if has_heads else a).ndim) != ((4, 4) if has_heads else (3, 2)):
            return (0,)
        count = x.shape[0] * (1 if offsets is None else offsets.shape[0] - 1)
        if has_heads:
            return count, *x.shape[2:], b.shape[-1]
        return count, x.shape[2 if self.layout == "swapped" else 1], a.shape[-1]

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        return self._launch(call, inputs, Blank(self._states(inputs[0], inputs[2], inputs[3], inputs[-1]), FLOAT32))


@dataclass(unsafe_hash=True)
class SelectiveAdjoint(Primitive):
    """It has a result for each input that may have a gradient. That of an absent input is empty."""

    layout: str
    softplus: bool
    axis = None
    inputs = *SelectiveScan.inputs, "of_y", "of_last"
    results = 9

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        *layer, offsets, of_y, of_last = inputs
        if 0 in of_y.shape[2:] if self.layout == "heads" else layer[2].shape[0] == 0:  # no channels
            return tuple(call.zeros((0,), FLOAT32) if x is None else call.zeros(x.shape, call.dtype(x)) for x in layer)
        given = *layer, offsets if offsets is None else call.dense(offsets), of_y, of_last
        blanks = [x if x is None else _like(call, x) for x in layer]
        found = iter(call.launch(_native.selective_adjoint, self.layout, self.softplus, *given, *blanks))
        return tuple(call.empty((0,), FLOAT32) if x is None else next(found) for x in layer)

    def refuses_data(self, *inputs: Array) -> bool:
        return inputs[-3] is not None

    @staticmethod
    def _has_no_derivative(call: Call) -> NotImplementedError:
        return NotImplementedError(call.says("it has a first derivative, but no second"))


@dataclass(unsafe_hash=True)
class SelectiveStep(Primitive):
    softplus: bool
    axis = None
    inputs = "state", *_LAYER, "slots"
    mutates = True

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        slots = inputs[-1] if inputs[-1] is None else call.dense(inputs[-1])
        return call.launch(_native.selective_step, self.softplus, *inputs[:-1], slots, _like(call, inputs[1]))

    def batch(self, call: Framework, size: int, inputs: Arrays, are_mapped: Sequence[bool]) -> Arrays:
        raise TypeError(call.says("it changes its state in place, so it cannot be mapped; give it the whole batch"))
