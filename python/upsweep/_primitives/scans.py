"""Scans and reductions, along an axis or of segments. `scan_paths.py` has their derivatives."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from .. import _native
from .._types import INT64, UINT64, Array, DType
from .base import Arrays, Blank, Primitive, has_real_dtype, with_extent
from .linear import Differentiable, Linear, scale
from .scan_paths import fold_path

if TYPE_CHECKING:
    from .._libraries.base import Call
    from .._libraries.framework import Framework

NAN_STAND_INS = {"sum": 0, "prod": 1, "min": math.inf, "max": -math.inf, "logsumexp": -math.inf}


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
    skips_nan: bool = False
    inputs = "x", "initial"
    shared = ("initial",)

    def shape(self, x: Array) -> tuple[int, ...]:
        return with_extent(
            x.shape, self.axis, 1 if self.form == "total" else x.shape[self.axis] + int(self.form == "complete")
        )

    def fill(self, call: Call, x: Array, late: Array, out: Array) -> Arrays:
        options = x.ndim + self.axis, self.op, self.form, self.reverse, self.sequential, self.initial
        return call.launch(_native.lines, x, out, *options, late, self.skips_nan)

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        x, late = inputs
        return self.fill(call, x, late, Blank(self.shape(x), self.dtype, None if self.form == "total" else x))

    def shortcut(self, *inputs: Array) -> Arrays | None:
        x, late = inputs
        if self.initial or self.sequential or self.skips_nan or late is not None or not has_real_dtype(x, self.dtype):
            return None
        if self.form != "total":
            y = _native.try_scan(x, self.op, self.axis, None, None, self.form, self.reverse, None)
        else:
            y = None if self.reverse else _native.try_reduce(x, self.op, self.axis, None, True, None)
        return None if y is None else (y,)

    def gradient_shortcut(
        self, outlines: Sequence[object], kept: Arrays, of_result: Array, needs: Sequence[bool]
    ) -> Arrays | None:
        is_plain = self.op == "sum" and self.form != "total" and not (self.sequential or self.skips_nan)
        if not is_plain or needs[1] or outlines[0] != outlines[2]:
            return None
        of_x = _native.try_scan(of_result, "sum", self.axis, None, None, self.form, not self.reverse, None)
        return None if of_x is None else (of_x, None)

    def keeps(self) -> tuple[bool, ...]:
        return self.op != "sum" or self.skips_nan, self.op != "sum", self.op != "sum"

    def path(self, call: Framework, known: Arrays, source: int, target: int) -> list[Linear]:
        x, late, y = known
        lines = replace(call.lines(x.shape, self.axis, self.reverse), sequential=self.sequential)
        masks = []
        if self.skips_nan:
            is_nan = call.xp.isnan(x)
            lines.skips_nan = self.op in ("min", "max")  # whose stand-ins would tie with real infinities
            x = x if lines.skips_nan else call.xp.where(is_nan, NAN_STAND_INS[self.op], x)
            masks = [] if source else [Linear(*[lambda t, _: call.xp.where(is_nan, 0, t)] * 2)]
        return [*masks, *fold_path(lines, self.op, self.form, self.initial, x, late, y, source)]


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
