"""Scans and reductions of groups of rows, where a row is all the items at one index along an axis."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from .. import _native
from .._types import Array, DType
from .base import Arrays, Blank, Primitive, with_extent
from .linear import Differentiable, Linear
from .scan_paths import fold_path

if TYPE_CHECKING:
    from .._libraries.base import Call
    from .._libraries.framework import Framework

ONE_A_LABEL = -1
"""As a size: as many groups as there are labels, whose number may be symbolic."""


@dataclass(unsafe_hash=True)
class SortLabels(Primitive):
    """Gives the stable argsort of the labels, and the offsets of their runs in it."""

    size: int
    dtype: DType
    axis = None
    inputs = ("labels",)
    results = 2

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        (labels,) = inputs
        size = labels.shape[0] if self.size == ONE_A_LABEL else self.size
        blanks = Blank(tuple(labels.shape), self.dtype), Blank((size + 1,), self.dtype)
        return call.launch(_native.sort_labels, call.dense(labels), *blanks)

    def refuses_data(self, *inputs: Array) -> bool:
        return True


@dataclass(unsafe_hash=True)
class GroupFold(Differentiable):
    """By labels below `size`; by labels with their order and offsets from `SortLabels`; or by offsets alone."""

    op: str
    form: str
    axis: int
    dtype: DType
    reverse: bool = False
    initial: bytes = b""
    size: int = 0
    inputs = "x", "initial", "labels", "order", "offsets"
    shared = inputs[1:]

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        dense: Arrays = tuple(x if x is None else call.dense(x) for x in inputs)
        x, late, labels, order, offsets = dense
        size = x.shape[self.axis] if self.size == ONE_A_LABEL else self.size
        size = size if offsets is None else offsets.shape[0] - 1
        out = Blank(with_extent(x.shape, self.axis, size) if self.form == "total" else tuple(x.shape), self.dtype)
        fold = self.op, self.form, self.reverse, self.initial, late
        return call.launch(_native.groups, x, out, x.ndim + self.axis, *fold, labels, size, order, offsets)

    def refuses_data(self, *inputs: Array) -> bool:
        return inputs[3] is None or (self.form == "total" and self.op in ("min", "max"))

    def keeps(self) -> tuple[bool, ...]:
        return self.op != "sum", self.op != "sum", True, True, True, self.op != "sum"

    def path(self, call: Framework, known: Arrays, source: int, target: int) -> list[Linear]:
        x, late, labels, order, offsets, y = known
        fold = self.op, self.form, self.initial
        if labels is None:
            return fold_path(call.lines(x.shape, self.axis, self.reverse, offsets), *fold, x, late, y, source)
        if self.op != "sum" and order is None:  # these derivatives take several passes
            order, offsets = call.apply(SortLabels(self.size, call.index_dtype()), labels)
        if self.op == "sum" or self.form == "total":
            groups = call.groups(x.shape, self.axis, self.reverse, self.size, labels, order, offsets)
            return fold_path(groups, *fold, x, late, y, source)

        # The others are recurrences, whose steps must lie side by side.
        places = call.put_along(call.arange(order.shape[0]), order)
        sort = Linear(lambda t, _: call.take(t, order, self.axis), lambda t, _: call.take(t, places, self.axis))
        x, y = (call.take(known, order, self.axis) for known in (x, y))
        path = fold_path(call.lines(x.shape, self.axis, self.reverse, offsets), *fold, x, late, y, source)
        return [*([] if source else [sort]), *path, sort.transposed]


@dataclass(unsafe_hash=True)
class SpreadByLabels(Differentiable):
    """Gives each row its group's value. A framework's own gather would have a gradient of float atomics."""

    axis: int
    size: int
    inputs = "values", "labels", "order", "offsets"
    shared = inputs[1:]

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        values, labels = inputs[:2]
        labels = labels if call.dtype(labels).kind == "i" else call.convert(labels, call.index_dtype())
        return (call.dense(call.take(values, labels, self.axis)),)

    def keeps(self) -> tuple[bool, ...]:
        return False, True, True, True, False

    def path(self, call: Framework, known: Arrays, source: int, target: int) -> list[Linear]:
        return [call.groups(known[4].shape, self.axis, False, self.size, *known[1:4]).totals.transposed]
