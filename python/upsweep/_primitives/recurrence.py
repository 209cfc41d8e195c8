"""The linear recurrence and its backward pass, which adjoint_job.hpp defines."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

from .. import _native
from .._types import Array, DType
from .base import Arrays, Blank, broadcast_shape, has_real_dtype, with_extent
from .linear import Differentiable, Linear, scale

if TYPE_CHECKING:
    from .._libraries.base import Call
    from .._libraries.framework import Framework
    from .lines import Lines


@dataclass(unsafe_hash=True)
class Recurrence(Differentiable):
    axis: int
    reverse: bool
    dtype: DType
    initial: bytes = b""
    sequential: bool = False
    inputs: ClassVar[tuple[str, ...]] = "a", "b", "initial", "offsets"
    shared = ("offsets",)
    broadcasts = True

    def _launch(self, call: Call, inputs: Arrays, h: Blank, last: Blank | None, *adjoint: Array) -> Arrays:
        a, b, states, offsets = inputs
        offsets = None if offsets is None else call.dense(offsets)
        options = a.ndim + self.axis, self.reverse, self.sequential, self.initial
        return call.launch(_native.recurrence, a, b, h, *options, states, offsets, last, *adjoint)

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        h = Blank(broadcast_shape(*inputs[:3]), self.dtype, inputs[1])
        return self._launch(call, inputs, h, None, False, None, None)

    def fill(self, call: Call, inputs: Arrays, out: Array) -> None:
        self._launch(call, inputs, out, None, False, None, None)

    def with_last_states(self, call: Call, *inputs: Array) -> Arrays:
        """As `compute`, for plain arrays. The second result has a state for each sequence along the axis."""
        h = Blank(broadcast_shape(*inputs[:3]), self.dtype, inputs[1])
        count = 1 if inputs[3] is None else inputs[3].shape[0] - 1
        last = Blank(with_extent(h.extents, self.axis, count), self.dtype.accumulator)
        return self._launch(call, inputs, h, last, False, None, None)

    def _is_simple(self, inputs: Arrays) -> bool:
        has_options = self.initial or self.sequential or inputs[2] is not None or inputs[3] is not None
        return not has_options and has_real_dtype(inputs[1], self.dtype)

    def shortcut(self, *inputs: Array) -> Arrays | None:
        a, b = inputs[:2]
        h = _native.try_recurrence(b, a, self.axis, None, self.reverse, None) if self._is_simple(inputs) else None
        return None if h is None else (h,)

    def refuses_data(self, *inputs: Array) -> bool:
        return inputs[3] is not None

    def keeps(self) -> tuple[bool, ...]:
        return True, False, True, True, True

    def gradient_shortcut(
        self, outlines: Sequence[object], kept: Arrays, of_result: Array, needs: Sequence[bool]
    ) -> Arrays | None:
        if (
            type(self) is not Recurrence
            or self.initial
            or self.sequential
            or outlines[2]
            or outlines[3]
            or not outlines[0] == outlines[1] == outlines[4]
        ):
            return None
        found = _native.try_adjoint(of_result, kept[0], kept[4] if needs[0] else None, self.axis, self.reverse)
        return found and (found[1] if needs[0] else None, found[0] if needs[1] else None, None, None)

    def _lines(self, call: Framework, known: Arrays) -> Lines:
        return replace(call.lines(known[-1].shape, self.axis, self.reverse, known[3]), sequential=self.sequential)

    def _previous(self, lines: Lines, h: Array, states: Array) -> Array:
        start = lines.call.initial_state(self.initial, states, self.dtype.accumulator)
        return lines.previous(h, 0 if start is None else start)

    def path(self, call: Framework, known: Arrays, source: int, target: int) -> list[Linear]:
        (a, _, states, _, h), lines = known, self._lines(call, known)
        if source == 1:
            return [lines.recurrence(a)]
        weights = self._previous(lines, h, states) if source == 0 else call.xp.where(lines.heads, a, 0)
        return [scale(call, weights), lines.recurrence(a)]

    def gradients(self, call: Framework, known: Arrays, of_results: Arrays, needs: Sequence[bool]) -> Arrays:
        """As the paths would give them, but from one kernel."""
        (a, _, states, offsets, h), (of_h,) = known, of_results
        of_a = of_states = None
        if needs[0]:
            adjoint = AdjointWithProducts(self.axis, self.reverse, self.dtype, self.initial, self.sequential)
            of_b, of_a = call.apply(adjoint, a, of_h, states, offsets, h)
        else:
            (of_b,) = call.apply(
                Adjoint(self.axis, self.reverse, self.dtype, b"", self.sequential), a, of_h, None, offsets
            )
        if needs[2]:
            lines = self._lines(call, known)
            if offsets is None:
                first = lines.steps(-1, None) if self.reverse else lines.steps(0, 1)
                of_states = call.evaluate("product", self.dtype, of_b[first], a[first])
            else:
                of_states = call.xp.where(lines.heads, call.evaluate("product", self.dtype, of_b, a), 0)
        found = zip((of_a, of_b, of_states, None), known, needs, strict=False)
        return tuple(call.summed_like(gradient, like) if is_needed else None for gradient, like, is_needed in found)


@dataclass(unsafe_hash=True)
class Adjoint(Recurrence):
    def compute(self, call: Call, *inputs: Array) -> Arrays:
        return self._launch(call, inputs, Blank(broadcast_shape(*inputs[:3]), self.dtype), None, True, None, None)

    def shortcut(self, *inputs: Array) -> Arrays | None:
        a, b, _, _, h, *_ = *inputs, None
        return _native.try_adjoint(b, a, h, self.axis, self.reverse) if self._is_simple(inputs) else None

    def refuses_data(self, *inputs: Array) -> bool:
        return False

    def path(self, call: Framework, known: Arrays, source: int, target: int) -> list[Linear]:
        lines, g = self._lines(call, known), known[len(self.inputs)]
        to_g = lines.recurrence(known[0]).transposed
        return [to_g] if source else [scale(call, g), lines.delay.transposed, to_g]

    gradients = Differentiable.gradients


@dataclass(unsafe_hash=True)
class AdjointWithProducts(Adjoint):
    inputs = (*Recurrence.inputs, "h")
    results = 2

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        blank = Blank(broadcast_shape(*inputs[:3], inputs[4]), self.dtype)
        h = inputs[4] if inputs[4].shape == blank.extents else call.xp.broadcast_to(inputs[4], blank.extents)
        return self._launch(call, inputs[:4], blank, None, True, call.dense(h), blank)

    def keeps(self) -> tuple[bool, ...]:
        return True, False, True, True, True, True, False

    def path(self, call: Framework, known: Arrays, source: int, target: int) -> list[Linear] | None:  # type: ignore[override]
        (_, _, states, _, h, g, _), lines = known, self._lines(call, known)
        if source < 2:
            to_g = super().path(call, known, source, 0)
            return [*to_g, scale(call, self._previous(lines, h, states))] if target else to_g
        if target == 0:
            return None
        return [scale(call, call.xp.where(lines.heads, g, 0))] if source == 2 else [lines.delay, scale(call, g)]
