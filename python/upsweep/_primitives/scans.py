"""Scans and reductions, along an axis or of segments. `scan_paths.py` has their derivatives."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from .. import _native
from .._types import INT64, UINT64, Array, DType
from .base import Arrays, Blank, Primitive, has_real_dtype, with_extent, with_rank
from .linear import Differentiable, Linear, scale
from .scan_paths import fold_path

if TYPE_CHECKING:
    from .._libraries.base import Call
    from .._libraries.framework import Framework


@dataclass(unsafe_hash=True)
class Scan(Differentiable):
    """The initial value is an accumulator: its bytes, or a second input with no dimensions."""

    op: str
    form: str  # inclusive, exclusive, complete or total
    axis: int
    dtype: DType
    reverse: bool = False
    initial: bytes = b""
    sequential: bool = False
    inputs = "x", "initial"
    shared = ("initial",)

    def shape(self, x: Array) -> tuple[int, ...]:
        return with_extent(
            x.shape, self.axis, 1 if self.form == "total" else x.shape[self.axis] + int(self.form == "complete")
        )

    def fill(self, call: Call, x: Array, late: Array, out: Array) -> Arrays:
        return call.launch(
            _native.lines,
            x,
            out,
            x.ndim + self.axis,
            self.op,
            self.form,
            self.reverse,
            self.sequential,
            self.initial,
            late,
        )

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        x, late = inputs
        return self.fill(call, x, late, Blank(self.shape(x), self.dtype, None if self.form == "total" else x))

    def shortcut(self, *inputs: Array) -> Arrays | None:
        x, late = inputs
        if self.initial or self.sequential or late is not None or not has_real_dtype(x, self.dtype):
            return None
        if self.form != "total":
            y = _native.try_scan(x, self.op, self.axis, None, None, self.form, self.reverse, None)
        else:
            y = None if self.reverse else _native.try_reduce(x, self.op, self.axis, None, True, None)
        return None if y is None else (y,)

    def gradient_shortcut(
        self, outlines: Sequence[object], kept: Arrays, of_result: Array, needs: Sequence[bool]
    ) -> Arrays | None:
        if self.op != "sum" or self.form == "total" or self.sequential or needs[1] or outlines[0] != outlines[2]:
            return None
        of_x = _native.try_scan(of_result, "sum", self.axis, None, None, self.form, not self.reverse, None)
        return None if of_x is None else (of_x, None)

    def keeps(self) -> tuple[bool, ...]:
        return (self.op != "sum",) * 3

    def path(self, call: Framework, known: Arrays, source: int, target: int) -> list[Linear]:
        x, late, y = known
        lines = replace(call.lines(x.shape, self.axis, self.reverse), sequential=self.sequential)
        return fold_path(lines, self.op, self.form, self.initial, x, late, y, source)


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
        return (self.of_rows(call, call.xp.broadcast_to(x, (size, x.shape[-1])), late, marks),)

    def of_rows(self, call: Framework, x: Array, late: Array, marks: Array) -> Array:
        """For rows, which it lays end to end. The marks may be one row for all."""
        *batch, length = x.shape
        rows, xp = math.prod(batch), call.xp
        if not batch:
            return call.apply(self, x, late, marks)[0]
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
        if self.way != "offsets":  # their number must not depend on the data, so empty segments follow the real ones
            length = x.shape[0]
            starts = call.sorted(call.xp.where(_heads(call, self.way, marks), call.arange(length), length))
            marks = call.xp.concatenate([starts, call.full((1,), length, call.index_dtype())])
            marks = marks[: self.count + 1] if self.form == "total" else marks
        return fold_path(call.lines(x.shape, -1, False, marks), self.op, self.form, self.initial, x, late, y, source)


def _heads(call: Framework, way: str, marks: Array) -> Array:
    before = call.xp.roll(marks, 1, -1) if way == "keys" else call.xp.zeros_like(marks)
    return (marks != before) | with_rank(call.arange(marks.shape[-1]) == 0, marks.ndim)


@dataclass(unsafe_hash=True)
class Spread(Differentiable):
    """Repeats each segment's value for its items. A framework's own gather would have a gradient of float atomics."""

    axis = -1
    inputs = "values", "offsets", "positions"
    shared = "offsets", "positions"

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        values, offsets, positions = inputs
        return (call.dense(values[..., call.xp.searchsorted(call.dense(offsets[1:-1]), positions, side="right")]),)

    def keeps(self) -> tuple[bool, ...]:
        return False, True, False, False

    def path(self, call: Framework, known: Arrays, source: int, target: int) -> list[Linear]:
        return [call.lines(known[3].shape, -1, False, known[1]).totals.transposed]


@dataclass(unsafe_hash=True)
class TwoResults(Differentiable):
    name: str  # min or max, which run and have indices; range; or moments
    axis: int
    results = 2

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        (x,), runs = inputs, self.name in ("min", "max")
        dtype = call.dtype(x)
        if self.name == "moments":
            dtype = {"b": INT64, "i": INT64, "u": UINT64}.get(dtype.kind, dtype.accumulator)
        shape = tuple(x.shape) if runs else with_extent(x.shape, self.axis, 1)
        blanks = Blank(shape, dtype), Blank(shape, INT64 if runs else dtype)
        return call.launch(
            _native.two_results, x, *blanks, self.name, "inclusive" if runs else "total", x.ndim + self.axis
        )

    def keeps(self) -> tuple[bool, ...]:
        return True, self.name != "moments", self.name == "range"

    def path(self, call: Framework, known: Arrays, source: int, target: int) -> list[Linear]:
        x, result = known[0], known[1 + target]
        lines = call.lines(x.shape, self.axis)
        if self.name == "moments":
            return (
                [scale(call, call.evaluate("sum", call.dtype(result), x, x)), lines.totals]
                if target
                else [lines.totals]
            )
        op, form = (("min", "max")[target], "total") if self.name == "range" else (self.name, "inclusive")
        return fold_path(lines, op, form, b"", x, None, result, 0)


@dataclass(unsafe_hash=True)
class IndexOfExtreme(Primitive):
    name: str  # argmin or argmax
    axis: int

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        (x,) = inputs
        blanks = (Blank(with_extent(x.shape, self.axis, 1), dtype) for dtype in (call.dtype(x), INT64))
        return call.launch(_native.two_results, x, *blanks, self.name, "total", x.ndim + self.axis)[1:]
