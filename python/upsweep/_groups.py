"""Scans and reductions of the groups that labels name, in any order."""

import sys
from functools import cache
from typing import Any

import numpy as np

from . import _native
from ._compiling import DEPENDS_ON_DATA, compiled_if
from ._fold import plan_with_late
from ._libraries import Call, begin
from ._map_reduce import extremes
from ._primitives.groups import ONE_A_LABEL, GroupFold, SortLabels
from ._primitives.sorts import Sort
from ._types import Array, Number, Operator

_LEAST_SPARSE_SIZE = 1 << 16  # fewer groups cost a scan little, even if most are empty


def _labels(call: Call, given: Array) -> Array:
    labels = call.vector("labels", given)
    if (dtype := call.dtype(labels)).kind in "fc" and labels.shape[0] != 0:
        message = f"labels has the dtype {dtype}, but must hold integers"
        if call.has_values(labels):
            values = call.to_host(labels)
            for place in np.flatnonzero(~np.isfinite(values) | (values != np.round(values.real)))[:1]:
                message += f": labels[{place}] is {values[place]}"
        raise TypeError(call.says(message))
    return call.indices("labels", given if dtype.kind in "fc" else labels)  # an empty list has no type


def _least_size(call: Call, labels: Array) -> int:
    return max(int(extremes(call, labels)[1]) + 1, 0) if labels.shape[0] != 0 else 0


def _size(call: Call, labels: Array, size: int | None) -> int:
    if size is not None:
        return call.integer("size", size, 0, _native.most_bins + 1)
    call.require_values(f"unless you give size, {DEPENDS_ON_DATA}", labels)
    if (size := _least_size(call, labels)) > _native.most_bins:
        place = call.to_host(labels).argmax()
        raise ValueError(call.says(f"labels[{place}] is {size - 1}, but there can be only {_native.most_bins} groups"))
    return size


def _for_scan(call: Call, labels: Array) -> tuple[Array, int]:
    """A scan has no size. Where the greatest label is not known, or is far too great, ranks take the labels' place."""
    if call.has_values(labels):
        size = _least_size(call, labels)
        if size <= min(max(2 * labels.shape[0], _LEAST_SPARSE_SIZE), _native.most_bins):
            return labels, size
    signed = call.cast(labels, call.index_dtype())
    ranks = call.xp.searchsorted(call.apply(Sort(descending=False), signed)[0], signed)
    return (call.xp.where(signed < 0, signed, ranks) if call.dtype(labels).kind == "i" else ranks), ONE_A_LABEL


@cache
def _register_with_jax() -> None:
    """So that a Groups can be an argument or a result of a compiled function."""

    def rebuild(size: int, arrays: Any) -> Groups:
        groups = object.__new__(Groups)
        groups.size, (groups.labels, groups.order, groups.offsets) = size, arrays
        return groups

    sys.modules["jax"].tree_util.register_pytree_node(
        Groups, lambda groups: ((groups.labels, groups.order, groups.offsets), groups.size), rebuild
    )


@compiled_if(lambda options: options["size"] is not None)
def _sort_labels(labels: Array, *, size: int | None) -> tuple[Array, Array, Array]:
    with begin("Groups", labels) as call:
        if call.library == "JAX":
            _register_with_jax()
        labels = _labels(call, labels)
        order, offsets = call.apply(SortLabels(_size(call, labels, size), call.index_dtype()), labels)
        return call.cast(labels, call.index_dtype()) + 0, order, offsets


class Groups:
    """Sorts labels once. Pass it in place of the labels, and `group_reduce` and `group_scan` need not sort them again.

    Group i is the rows `order[offsets[i]:offsets[i + 1]]`, in their order in the input. There are `size` groups, by
    default one more than the greatest label. `labels` is a copy. Do not write to these arrays.

    >>> groups = Groups([2, 0, 2, 0], size=4)
    >>> groups.order, groups.offsets
    (array([1, 3, 0, 2]), array([0, 2, 2, 4, 4]))
    >>> group_reduce([10, 20, 30, 40], groups)
    array([60,  0, 40,  0])
    """

    labels: Array
    order: Array
    offsets: Array
    size: int

    def __init__(self, labels: Array, size: int | None = None) -> None:
        self.labels, self.order, self.offsets = _sort_labels(labels, size=size)
        self.size = self.offsets.shape[0] - 1
        if isinstance(self.order, np.ndarray):
            self.labels.flags.writeable = self.order.flags.writeable = self.offsets.flags.writeable = False

    def __repr__(self) -> str:
        return f"<upsweep.Groups: {self.labels.shape[0]} labels in {self.size} groups>"


def _arrays_of(labels: "Array | Groups") -> tuple[Array, Array, Array]:
    return (labels.labels, labels.order, labels.offsets) if isinstance(labels, Groups) else (labels, None, None)


@compiled_if(lambda options: options["is_static"])
def _fold_groups(
    x: Array,
    labels: Array,
    order: Array,
    offsets: Array,
    initial: Number,
    *,
    op: Operator,
    form: str,
    axis: int,
    size: int | None,
    is_static: bool,
) -> Array:
    with begin("group_reduce" if form == "total" else "group_scan", x, labels) as call:
        x, axis = call.along(call.array("x", x), call.integer("axis", axis))
        labels = _labels(call, labels)
        if labels.shape[0] != x.shape[axis]:
            raise ValueError(
                call.says(f"labels has {labels.shape[0]} items, but x has {x.shape[axis]} along axis {axis}")
            )
        fold, late = plan_with_late(call, x, op, is_scan=form != "total", initial=initial)
        if order is not None:
            order, offsets = call.indices("labels", order), call.indices("labels", offsets)
            if size is not None and call.integer("size", size) != offsets.shape[0] - 1:
                raise ValueError(call.says(f"size is {size}, but the Groups has the size {offsets.shape[0] - 1}"))
            size = 0
        elif form == "total":
            size = _size(call, labels, size)
        else:
            labels, size = _for_scan(call, labels)
        primitive = GroupFold(op, form, axis - x.ndim, fold.dtype, False, fold.initial, size)
        return call.apply(primitive, fold.items, late, labels, order, offsets)[0]


def group_reduce(
    x: Array,
    labels: "Array | Groups",
    op: Operator = "sum",
    *,
    size: int | None = None,
    axis: int = 0,
    initial: Number = None,
) -> Array:
    """The total of the rows that share each label. It has the same bits as a `reduce` of those rows alone, in order.

    `labels` has an integer from 0 up to `size` for each index along `axis`, or is a `Groups`. The result has `size`
    rows, by default one more than the greatest label. A "min" or "max" of an empty group needs `initial`.

    >>> group_reduce([[1, 2], [3, 4], [5, 6]], [2, 0, 2])
    array([[3, 4],
           [0, 0],
           [6, 8]])
    """
    is_static = size is not None or isinstance(labels, Groups)
    return _fold_groups(x, *_arrays_of(labels), initial, op=op, form="total", axis=axis, size=size, is_static=is_static)


def group_scan(
    x: Array,
    labels: "Array | Groups",
    op: Operator = "sum",
    *,
    axis: int = 0,
    exclusive: bool = False,
    initial: Number = None,
) -> Array:
    """Gives each row the running total of its group, from `initial`. Labels are integers from 0 up, or a `Groups`.

    >>> group_scan([1, 2, 3, 4], [7, 0, 7, 7])
    array([1, 2, 4, 8])
    >>> group_scan(np.ones(4, int), [7, 0, 7, 7], exclusive=True)  # each row's place in its group
    array([0, 0, 1, 2])
    """
    form = "exclusive" if exclusive else "inclusive"
    return _fold_groups(x, *_arrays_of(labels), initial, op=op, form=form, axis=axis, size=None, is_static=True)
