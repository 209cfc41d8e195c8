"""The functions of NumPy and PyTorch that an operator may call, on symbolic arrays.

Their parameters have NumPy's names. A call with any other raises a TypeError, and so is not traced.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .._types import BOOL, DTypeLike, Shape
from .arithmetic import ELEMENTWISE, Untraceable
from .symbolic import (
    MixesItems,
    Symbolic,
    broadcast,
    cast,
    concatenated,
    contracted,
    elementwise,
    expanded,
    folded,
    indexed,
    lifted,
    promoted,
    remembered,
    reshaped,
    transposed,
    unstacked,
    where,
)

Axes = int | Sequence[int] | None


class Count:
    """In a shape, the extent of a dimension that counts items. It is good only for another shape."""

    def __init__(self, label: int) -> None:
        self.label = label

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Count) or other.label != self.label:
            raise MixesItems
        return True

    def __hash__(self) -> int:
        return self.label - 1  # Python would make -1 the same as -2

    def __index__(self) -> int:
        raise MixesItems

    def __bool__(self) -> bool:
        raise MixesItems


def _dims(shape: Sequence[Any]) -> Shape:
    """Of a shape that is one argument, or several."""
    extents = shape[0] if len(shape) == 1 and isinstance(shape[0], Sequence) else shape
    return tuple(extent.label if isinstance(extent, Count) else int(extent) for extent in extents)


def _astype(x: Symbolic, dtype: DTypeLike, copy: bool = True) -> Symbolic:
    return cast(x, x.call.parse_dtype(dtype))


def _logical(name: str, *operands: Any) -> Symbolic:
    like = next(x for x in operands if isinstance(x, Symbolic))
    return elementwise(name, *(cast(lifted(like, x, BOOL), BOOL) for x in operands))


def power(x: Symbolic, exponent: Any) -> Symbolic:
    """By squaring, from the exponent's lowest bit up."""
    if not isinstance(exponent, int | float) or not (exponent == 0.5 or float(exponent).is_integer()):
        raise Untraceable("raises to a power that is neither a whole number nor 0.5")
    x = promoted((x, exponent))[0]
    if exponent == 0.5:
        return elementwise("sqrt", x)
    if exponent < 0 and x.element.kind in "fc":
        return elementwise("divide", 1, power(x, -exponent))
    if exponent < 0:
        raise Untraceable("raises an integer to a negative power")
    if exponent < 2:
        return x if exponent else _full_like(x, 1)
    even = power(elementwise("multiply", x, x), exponent // 2)
    return elementwise("multiply", x, even) if exponent % 2 else even


def _clip(x: Any, min: Any = None, max: Any = None) -> Any:
    x = x if min is None else elementwise("maximum", min, x)
    return x if max is None else elementwise("minimum", max, x)


def _full_like(x: Symbolic, fill_value: Any, dtype: DTypeLike = None) -> Symbolic:
    element = x.element if dtype is None else x.call.parse_dtype(dtype)
    return broadcast(cast(lifted(x, fill_value, element), element), x.dims)


def _reshape(x: Symbolic, *shape: Any) -> Symbolic:
    extents = shape[0] if isinstance(shape[0], Sequence) else shape
    kept = max((i + 1 for i, dim in enumerate(x.dims) if dim < 0), default=0)
    rest = _dims([extents[kept:]])
    is_inferred = kept == 1 and type(extents[0]) is int and extents[0] == -1 and math.prod(rest) == x.numbers.size
    counts = [isinstance(extent, Count) for extent in extents]
    if not is_inferred and (_dims([extents[:kept]]) != x.dims[:kept] or not all(counts[:kept]) or any(counts[kept:])):
        raise MixesItems
    return reshaped(x, kept, rest)


def _broadcast_to(x: Symbolic, shape: Sequence[Any]) -> Symbolic:
    if any(type(extent) is int and extent < 0 for extent in shape):
        raise Untraceable("broadcasts to a negative extent")
    return broadcast(x, _dims([shape]))


def _swapaxes(x: Symbolic, axis1: int, axis2: int) -> Symbolic:
    order = list(range(x.ndim))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return transposed(x, order)


def _permute(x: Symbolic, *order: Any, axes: Sequence[int] | None = None) -> Symbolic:
    return transposed(x, _dims(order) or axes or range(x.ndim)[::-1])


def _moveaxis(x: Symbolic, source: int, destination: int) -> Symbolic:
    order = list(range(x.ndim))
    order.insert(normalize_axis_index(destination, x.ndim), order.pop(source))
    return transposed(x, order)


def _along(x: Symbolic, axis: int | Sequence[int], part: int | slice) -> Symbolic:
    axes = normalize_axis_tuple(axis, x.ndim)
    return indexed(x, tuple(part if i in axes else slice(None) for i in range(x.ndim)))


def _squeeze(x: Symbolic, axis: int) -> Symbolic:
    if x.dims[axis] != 1:
        raise MixesItems
    return _along(x, axis, 0)


def _stack(arrays: Sequence[Any], axis: int = 0) -> Symbolic:
    return concatenated([expanded(x, axis) for x in promoted(arrays)], axis)


def _diagonal(x: Symbolic, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Symbolic:
    first, second = normalize_axis_tuple((axis1, axis2), x.ndim)
    if min(x.dims[first], x.dims[second]) < 0:
        raise MixesItems
    numbers = x.numbers.diagonal(offset, first, second)
    return x.like((*(dim for i, dim in enumerate(x.dims) if i not in (first, second)), numbers.shape[-1]), numbers)


def _total(name: str, x: Symbolic, axis: Axes = None, *, keepdims: bool = False) -> Symbolic:
    return folded(name, cast(x, x.call.sum_dtype(x.element, is_scan=False)), axis, keepdims)


def _fold(name: str, x: Symbolic, axis: Axes = None, *, keepdims: bool = False) -> Symbolic:
    return folded(name, cast(x, BOOL) if name.startswith("bitwise") else x, axis, keepdims)


def _mean(x: Symbolic, axis: Axes = None, *, keepdims: bool = False) -> Symbolic:
    total = folded("add", promoted([x], to_float=True)[0], axis, keepdims)
    return elementwise("divide", total, x.numbers.size // total.numbers.size)


class Extremes(NamedTuple):
    values: Symbolic
    indices: Symbolic


def index_of_extreme(name: str, x: Symbolic, axis: int, *, keepdims: bool = False) -> Symbolic:
    """Of the first, where a NaN beats any number."""
    extreme, parts = folded(name, x, axis), unstacked(x, axis)
    index = lifted(x, len(parts) - 1, x.call.index_dtype())
    for i in reversed(range(len(parts) - 1)):
        index = where(
            _logical("bitwise_or", elementwise("equal", parts[i], extreme), elementwise("isnan", parts[i])), i, index
        )
    index = broadcast(index, extreme.dims)
    return expanded(index, axis) if keepdims else index


def _extreme_in_torch(name: str, x: Any, axis: Any, keepdims: bool = False) -> Symbolic | Extremes:
    """The second argument is an axis, or another array."""
    if type(axis) is not int:
        return elementwise(name, x, axis)
    return Extremes(folded(name, x, axis, keepdims), index_of_extreme(name, x, axis, keepdims=keepdims))


def _batch_labels(rank: int) -> list[int]:
    """For dimensions that broadcast, and so are aligned at their end."""
    return list(range(-rank, 0))


def _matmul(first: Any, second: Any) -> Symbolic:
    first, second = promoted((first, second))
    rows, columns = "i" * (first.ndim > 1), "j" * (second.ndim > 1)
    if (inner := first.dims[-1]) != second.dims[-1 - len(columns)] or inner < 0:
        raise MixesItems
    labels = [*_batch_labels(first.ndim - 2), *rows, "k"], [*_batch_labels(second.ndim - 2), "k", *columns]
    return contracted((first, second), labels, [*_batch_labels(max(first.ndim, second.ndim) - 2), *rows, *columns])


def _einsum(subscripts: str, *operands: Any) -> Symbolic:
    arrays = promoted(operands)
    given, arrow, result = subscripts.replace(" ", "").replace("...", ".").partition("->")
    if not arrow:
        result = "." + "".join(sorted(letter for letter in given if letter.isalpha() and given.count(letter) == 1))

    def labels(text: str, rank: int) -> list[int | str]:
        return [label for letter in text for label in (_batch_labels(rank) if letter == "." else letter)]

    ranks = [x.ndim - len(text.replace(".", "")) for x, text in zip(arrays, given.split(","), strict=True)]
    return contracted(arrays, list(map(labels, given.split(","), ranks)), labels(result, max(ranks)))


_SHARED: dict[str, Callable[..., Any]] = {
    **{f"logical_{name}": partial(_logical, f"bitwise_{name}") for name in ("and", "or", "xor")},
    "logical_not": partial(_logical, "invert"),
    "power": power,
    "square": lambda x: elementwise("multiply", x, x),
    "reciprocal": lambda x: power(x, -1),
    "rsqrt": lambda x: elementwise("divide", 1, elementwise("sqrt", x)),
    "clip": _clip,
    "astype": _astype,
    "copy": lambda x: x,
    "full_like": _full_like,
    "zeros_like": lambda x, dtype=None: _full_like(x, 0, dtype),
    "ones_like": lambda x, dtype=None: _full_like(x, 1, dtype),
    "reshape": _reshape,
    "broadcast_to": _broadcast_to,
    "swapaxes": _swapaxes,
    "matrix_transpose": lambda x: _swapaxes(x, -1, -2),
    "permute": _permute,
    "moveaxis": _moveaxis,
    "expand_dims": lambda x, axis: expanded(x, axis),
    "squeeze": _squeeze,
    "flip": lambda x, axis: _along(x, axis, slice(None, None, -1)),
    "diagonal": _diagonal,
    "stack": _stack,
    "unstack": unstacked,
    "concatenate": lambda arrays, axis=0: concatenated(arrays, axis),
    "sum": partial(_total, "add"),
    "prod": partial(_total, "multiply"),
    "mean": _mean,
    "amin": partial(_fold, "minimum"),
    "amax": partial(_fold, "maximum"),
    "all": partial(_fold, "bitwise_and"),
    "any": partial(_fold, "bitwise_or"),
    "logsumexp": partial(_fold, "logaddexp"),
    "argmin": partial(index_of_extreme, "minimum"),
    "argmax": partial(index_of_extreme, "maximum"),
    "matmul": _matmul,
    "einsum": _einsum,
}
_SYNONYMS = {
    "absolute": "abs fabs",
    "bitwise_and": "and",
    "bitwise_or": "or",
    "bitwise_xor": "xor",
    "clip": "clamp",
    "concatenate": "cat concat",
    "conjugate": "conj",
    "copy": "clone contiguous",
    "divide": "div true_divide truediv",
    "equal": "eq",
    "expand_dims": "unsqueeze",
    "floor_divide": "floordiv",
    "greater": "gt",
    "greater_equal": "ge",
    "invert": "bitwise_not",
    "left_shift": "lshift bitwise_left_shift",
    "less": "lt",
    "less_equal": "le",
    "matmul": "bmm",
    "moveaxis": "movedim",
    "multiply": "mul",
    "negative": "neg",
    "not_equal": "ne",
    "positive": "pos",
    "power": "pow",
    "remainder": "mod",
    "right_shift": "rshift bitwise_right_shift",
    "subtract": "sub",
    "unstack": "unbind",
}

_COMMON: dict[str, Callable[..., Any]] = {name: partial(elementwise, name) for name in ELEMENTWISE} | {"where": where}
_COMMON |= {name: remembered(function) for name, function in _SHARED.items()}
_COMMON |= {synonym: _COMMON[name] for name, synonyms in _SYNONYMS.items() for synonym in synonyms.split()}

IN_NUMPY = _COMMON | {"min": _COMMON["amin"], "max": _COMMON["amax"], "transpose": _COMMON["permute"]}
IN_TORCH = {name: function for name, function in _COMMON.items() if name != "equal"} | {  # torch.equal gives a bool
    "min": remembered(partial(_extreme_in_torch, "minimum")),
    "max": remembered(partial(_extreme_in_torch, "maximum")),
    "transpose": _COMMON["swapaxes"],
    "view": _COMMON["reshape"],
    "to": _COMMON["astype"],
}
