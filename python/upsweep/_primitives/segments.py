"""Scans and reductions of the segments of a vector, and the repetition of values over segments."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .. import _native
from .._types import Array, DType
from .base import Arrays, Blank, Primitive, with_rank
from .linear import Differentiable, Linear
from .scan_paths import fold_path

if TYPE_CHECKING:
    from .._libraries.base import Call
    from .._libraries.framework import Framework


@dataclass(unsafe_hash=True)
class Segments(Differentiable):
    op: str
    form: str
    way: str  # offsets, flags or keys
    dtype: DType
    initial: bytes = b""
    count: int = 0  # of the totals by flags or keys
    axis = None
    inputs = "x", "initial", "marks"
    shared = ("initial",)

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        x, late, marks = inputs
        size = x.shape[0] if self.form != "total" else marks.shape[0] - 1 if self.way == "offsets" else self.count
        out = Blank((size,), self.dtype)
        return call.launch(
            _native.segments, call.dense(x), out, self.op, self.form, self.initial, self.way, call.dense(marks), late
        )

    def refuses_data(self, *inputs: Array) -> bool:
        return self.way == "offsets"

    def batch(self, call: Framework, size: int, inputs: Arrays, are_mapped: Sequence[bool]) -> Arrays:
        if are_mapped[1]:
            return call.loop(self, size, inputs, are_mapped)
        x, late, marks = inputs
        return (self._of_rows(call, call.xp.broadcast_to(x, (size, x.shape[-1])), late, marks),)

    def _of_rows(self, call: Framework, x: Array, late: Array, marks: Array) -> Array:
        """For rows, which it lays end to end. The marks may be one row for all."""
        *batch, length = x.shape
        rows, xp = math.prod(batch), call.xp
        way, count = self.way, self.count
        if way == "offsets":
            marks, count = call.cast(marks, call.index_dtype()), marks.shape[-1] - 1
            covers = (marks[..., :1] == 0) & (marks[..., -1:] == length)
            starts = xp.where(covers, marks[..., :-1] + call.arange(rows)[:, None] * length, -1)
            marks = xp.concatenate([call.flat(starts), call.full((1,), rows * length, call.index_dtype())])
        else:
            way, marks = "flags", call.flat(xp.broadcast_to(_heads(call, way, marks), x.shape))
        whole = Segments(self.op, self.form, way, self.dtype, self.initial, rows * count)
        return call.apply(whole, call.flat(x), late, marks)[0].reshape(
            *batch, count if self.form == "total" else length
        )

    def keeps(self) -> tuple[bool, ...]:
        return self.op != "sum", self.op != "sum", True, self.op != "sum"

    def path(self, call: Framework, known: Arrays, source: int, target: int) -> list[Linear] | None:
        x, late, marks, y = known
        if source == 2:
            return None
        if self.way != "offsets":
            marks = padded_offsets(call, self.way, marks)
            marks = marks[: self.count + 1] if self.form == "total" else marks
        return fold_path(call.lines(x.shape, -1, False, marks), self.op, self.form, self.initial, x, late, y, source)


def _heads(call: Framework, way: str, marks: Array) -> Array:
    before = call.xp.roll(marks, 1, -1) if way == "keys" else call.xp.zeros_like(marks)
    return (marks != before) | with_rank(call.arange(marks.shape[-1]) == 0, marks.ndim)


def padded_offsets(call: Framework, way: str, marks: Array) -> Array:
    """Of flags or keys. Their number must not depend on the data, so empty segments follow the real ones."""
    length = marks.shape[0]
    starts = call.sorted(call.xp.where(_heads(call, way, marks), call.arange(length), length))
    return call.xp.concatenate([starts, call.full((1,), length, call.index_dtype())])


@dataclass(unsafe_hash=True)
class SegmentLabels(Primitive):
    size: int
    dtype: DType
    axis = None
    inputs = ("offsets",)

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        return call.launch(_native.expand, None, call.dense(inputs[0]), Blank((self.size,), self.dtype), True)

    def refuses_data(self, *inputs: Array) -> bool:
        return True


@dataclass(unsafe_hash=True)
class Spread(Differentiable):
    """Repeats each segment's row for its items. A framework's own gather would have a gradient of float atomics.

    Only the length of `positions` counts, which may be symbolic.
    """

    axis: int
    checks: bool = False
    inputs = "values", "offsets", "positions"
    shared = "offsets", "positions"

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        values, offsets, positions = inputs
        is_vector = values.ndim == 1
        out = Blank(tuple(positions.shape), call.dtype(values) if is_vector else call.index_dtype())
        (found,) = call.launch(
            _native.expand, call.dense(values) if is_vector else None, call.dense(offsets), out, self.checks
        )
        return (found if is_vector else call.dense(call.take(values, found, self.axis)),)

    def refuses_data(self, *inputs: Array) -> bool:
        return self.checks

    def keeps(self) -> tuple[bool, ...]:
        return False, True, False, False

    def path(self, call: Framework, known: Arrays, source: int, target: int) -> list[Linear]:
        return [call.lines(known[3].shape, self.axis, False, known[1]).totals.transposed]
