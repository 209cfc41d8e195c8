"""The linear maps along the lines of an array, which offsets may cut into sequences."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from .._libraries.rounding import as_accumulator
from .._types import Array, DType, Shape
from .base import with_extent, with_rank
from .groups import GroupFold, SpreadByLabels
from .linear import Linear
from .recurrence import Adjoint, Recurrence
from .scans import Scan
from .segments import Segments, Spread

if TYPE_CHECKING:
    from .._libraries.framework import Framework


@dataclass
class Lines:
    call: Framework
    shape: Shape
    axis: int  # from the end
    reverse: bool
    offsets: Array
    sequential: bool = False
    skips_nan: bool = False  # in a minimum or a maximum

    def steps(self, first: int | None, end: int | None) -> tuple[object, ...]:
        return (..., slice(first, end), *[slice(None)] * (-1 - self.axis))

    @cached_property
    def _positions(self) -> Array:
        return self.call.arange(self.shape[self.axis])

    @cached_property
    def _offsets(self) -> Array:
        return self.call.cast(self.offsets, self.call.index_dtype())

    def _borders(self, at_end: bool) -> Array:
        """Whether each step is the first of its sequence in memory, or the last."""
        if self.offsets is None:
            border = self.shape[self.axis] if at_end else 0
        else:
            border = self._spread(self._offsets[1:] if at_end else self._offsets[:-1], -1)
        return with_rank(
            (self._positions + int(at_end) == border)[(slice(None), *[None] * (-1 - self.axis))], len(self.shape)
        )

    @property
    def heads(self) -> Array:
        return self._borders(self.reverse)

    @property
    def tails(self) -> Array:
        return self._borders(not self.reverse)

    def previous(self, x: Array, first: Array, backwards: bool = False) -> Array:
        """What the step before has, or else `first`."""
        reverse = self.reverse != backwards
        return self.call.xp.where(self._borders(reverse), first, self.call.xp.roll(x, -1 if reverse else 1, self.axis))

    @property
    def delay(self) -> Linear:
        return Linear(lambda x, _: self.previous(x, 0), lambda x, _: self.previous(x, 0, backwards=True))

    @property
    def prepend(self) -> Linear:
        """A zero."""

        def forward(x: Array, _: DType) -> Array:
            zeros = self.call.full(with_extent(x.shape, self.axis, 1), 0, self.call.dtype(x))
            return self.call.xp.concatenate([zeros, x], self.axis)

        return Linear(forward, lambda x, _: x[self.steps(1, None)])

    def fold(
        self,
        x: Array,
        op: str,
        form: str,
        dtype: DType,
        initial: bytes = b"",
        late: Array = None,
        *,
        backwards: bool = False,
    ) -> Array:
        call = self.call
        x = x if call.dtype(x).widens_to(dtype) or call.dtype(x) is dtype.accumulator else call.cast(x, dtype)
        return self._fold(x, op, form, dtype, self.reverse != backwards, initial, late)

    def _fold(self, x: Array, op: str, form: str, dtype: DType, reverse: bool, initial: bytes, late: Array) -> Array:
        apply = self.call.apply
        if self.offsets is None:
            skips_nan = self.skips_nan and op != "sum"
            return apply(Scan(op, form, self.axis, dtype, reverse, initial, self.sequential, skips_nan), x, late)[0]
        if x.ndim == 1 and not reverse:
            return apply(Segments(op, form, "offsets", dtype, initial), x, late, self.offsets)[0]
        return apply(GroupFold(op, form, self.axis, dtype, reverse, initial), x, late, None, None, self.offsets)[0]

    def sums(self, form: str) -> Linear:
        return Linear(
            lambda x, dtype: self.fold(x, "sum", form, dtype),
            lambda x, dtype: self.fold(x, "sum", form, dtype, backwards=True),
        )

    def spread(self, totals: Array) -> Array:
        """So that they broadcast against the items."""
        return totals if self.offsets is None else self._spread(totals, self.axis)

    def _spread(self, totals: Array, axis: int) -> Array:
        return self.call.apply(Spread(axis), totals, self._offsets, self._positions)[0]

    @property
    def totals(self) -> Linear:
        return Linear(lambda x, dtype: self.fold(x, "sum", "total", dtype), lambda x, _: self.spread(x))

    def states(self, a: Array, b: Array, dtype: DType) -> Array:
        """Of the recurrence that starts from 1."""
        from_one = Recurrence(self.axis, self.reverse, dtype, as_accumulator(1, dtype).tobytes(), self.sequential)
        return self.call.apply(from_one, a, with_rank(b, a.ndim), None, self.offsets)[0]

    def recurrence(self, a: Array) -> Linear:
        """From `b` to the states, with no initial one."""
        apply, options = self.call.apply, (self.axis, self.reverse)
        return Linear(
            lambda b, dtype: apply(Recurrence(*options, dtype, b"", self.sequential), a, b, None, self.offsets)[0],
            lambda b, dtype: apply(Adjoint(*options, dtype, b"", self.sequential), a, b, None, self.offsets)[0],
        )


@dataclass
class GroupLines(Lines):
    """Lines whose steps lie anywhere along the axis, as labels say. They have folds and `spread`, but no neighbours."""

    size: int = 0
    labels: Array = None
    order: Array = None

    def _fold(self, x: Array, op: str, form: str, dtype: DType, reverse: bool, initial: bytes, late: Array) -> Array:
        primitive = GroupFold(op, form, self.axis, dtype, reverse, initial, self.size)
        return self.call.apply(primitive, x, late, self.labels, self.order, self.offsets)[0]

    def spread(self, totals: Array) -> Array:
        return self.call.apply(SpreadByLabels(self.axis, self.size), totals, self.labels, self.order, self.offsets)[0]
