"""Arrays of a program's numbers, and the functions that all others are made of.

Some dimensions of an array count *items*. The operator must treat those alike and apart, so one stands for them all.
In `dims`, such a dimension is a negative label, and the others are extents:

    the array (4096, 100, 2, 2), for a matrix product    dims (-1, -2, 2, 2)    numbers of shape (1, 1, 2, 2)

The operator is run on every call, so a change to its closure is always seen. That costs little, since a function here
returns the very same object when it is given the same arguments again.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from functools import reduce, wraps
from itertools import count
from typing import Any, ClassVar, ParamSpec, TypeVar

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import NDArray

from .._libraries import Call, begin
from .._types import BOOL, COMPLEX64, Array, DType, Shape
from .arithmetic import OF_FLOATS, Untraceable, converted, function_for, number_of, selected

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

MOST_NUMBERS = 32  # of an item
_MOST_IN_BETWEEN = 4096  # the numbers of any array that the operator makes
_MOST_REMEMBERED = 1 << 13
_PYTHON_KINDS = {bool: "b", int: "i", float: "f", complex: "c"}


class MixesItems(Untraceable):
    """What was taken to count items may yet be a dimension of a vector or a matrix."""

    def __init__(self) -> None:
        super().__init__("works across a dimension that counts items")


class Symbolic:
    __slots__ = ("call", "dims", "element", "numbers", "serial")
    _serials: ClassVar = count()

    def __init__(self, call: Call, element: DType, dims: Shape, numbers: Any) -> None:
        """`call` is any of its library's, and gives the rules of promotion."""
        self.call, self.element, self.dims, self.serial = call, element, dims, next(self._serials)
        self.numbers: NDArray[Any] = np.asarray(numbers, object).reshape(_extents(dims))

    def like(self, dims: Shape, numbers: Any, element: DType | None = None) -> Symbolic:
        return type(self)(self.call, element or self.element, dims, numbers)

    @property
    def ndim(self) -> int:
        return len(self.dims)


def _extents(dims: Shape) -> Shape:
    extents = tuple(1 if dim < 0 else dim for dim in dims)
    if math.prod(extents) > _MOST_IN_BETWEEN:
        raise Untraceable(f"makes an array with more than {_MOST_IN_BETWEEN} numbers for each item")
    return extents


def _values(array: Array) -> NDArray[Any]:
    """Of an array that the operator makes or closes over."""
    if math.prod(np.shape(array)) > _MOST_IN_BETWEEN:
        raise Untraceable(f"uses an array of more than {_MOST_IN_BETWEEN} numbers besides its arguments")
    call = begin("associative_scan", array)
    if not call.has_values(array):
        raise Untraceable("uses an array besides its arguments that is traced or needs a gradient")
    return np.asarray(call.to_host(call.array("an array in fn", array)))


# Remembering.

_memory: dict[Hashable, Any] = {}
recall = _memory.get


def note(key: Hashable, value: _Result) -> _Result:
    if len(_memory) > _MOST_REMEMBERED:
        _memory.clear()
    _memory[key] = value
    return value


def remember(key: Hashable, make: Callable[[], _Result]) -> _Result:
    return note(key, make()) if (found := recall(key)) is None else found


def _key(x: Any) -> Any:
    if isinstance(x, Symbolic):
        return x.serial
    kind = type(x)
    if kind is str or x is None or x is ...:
        return x
    if kind is float or kind is complex:
        return kind, repr(x)  # the two zeros are equal, and NaN is not
    if isinstance(x, tuple | list):
        return (kind, *map(_key, x))
    if kind is slice:
        return kind, _key(x.start), _key(x.stop), _key(x.step)
    if kind is not int and hasattr(kind, "__array__"):
        values = _values(x)
        return kind, x.dtype, values.shape, values.tobytes()
    return kind, x


def remembered(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """For a function of nothing but its arguments, among which is a symbolic array."""

    @wraps(function)
    def call(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        key = (function, *map(_key, arguments), _key(list(options.items())) if options else None)
        return note(key, function(*arguments, **options)) if (found := recall(key)) is None else found

    return call


# Types.


def lifted(like: Symbolic, x: Any, element: DType | None = None) -> Symbolic:
    """Any operand as a symbolic array. A Python number takes the given dtype, and must fit it."""
    if isinstance(x, Symbolic):
        return x
    values = np.array(x, element.name) if element and type(x) in _PYTHON_KINDS else _values(x)
    element = begin("associative_scan", values).dtype(values).accumulator
    return like.like(values.shape, [number_of(each, element) for each in values.reshape(-1).tolist()], element)


def cast(x: Symbolic, element: DType) -> Symbolic:
    if element is x.element:
        return x
    if element.accumulator is not element:
        raise Untraceable(f"rounds to {element}")
    return x.like(x.dims, [converted(number, x.element, element) for number in x.numbers.flat], element)


def _is_weak(call: Call, x: Any) -> bool:
    """Whether it takes the precision of the arrays that it meets. Only NumPy and CuPy let a scalar keep its own."""
    if isinstance(x, Symbolic):
        return False
    return type(x) in _PYTHON_KINDS or (call.library in ("PyTorch", "JAX") and np.ndim(x) == 0)


def promoted(operands: Sequence[Any], to_float: bool = False, like: Symbolic | None = None) -> list[Symbolic]:
    """With the dtype that their library would compute in."""
    like = next(x for x in (like, *operands) if isinstance(x, Symbolic))
    call = like.call
    weak = {
        i: x if type(x) in _PYTHON_KINDS else _values(x).item() for i, x in enumerate(operands) if _is_weak(call, x)
    }
    strong = {i: lifted(like, x) for i, x in enumerate(operands) if i not in weak}
    element = reduce(call.promote, [x.element for x in strong.values()] or [BOOL])
    kinds = {_PYTHON_KINDS[type(x)] for x in weak.values()}
    if element.kind in "biu" and (to_float or kinds & {"f", "c"}):
        element = call.float_dtype().accumulator
    elif element is BOOL and "i" in kinds:
        element = call.index_dtype()
    if "c" in kinds:
        element = call.promote(element, COMPLEX64)
    return [cast(strong[i], element) if i in strong else lifted(like, weak[i], element) for i in range(len(operands))]


# Element by element.


def common_dims(*arrays: Shape) -> Shape:
    rank = max(map(len, arrays))
    columns = [set(column) - {1} for column in zip(*((1,) * (rank - len(dims)) + dims for dims in arrays), strict=True)]
    if any(len(column) > 1 for column in columns):
        raise MixesItems if any(len(x) > 1 and min(x) < 0 for x in columns) else Untraceable("mixes unequal shapes")
    return tuple(min(column, default=1) for column in columns)


def _mapped(function: Callable[..., Any], element: DType, *arrays: Symbolic) -> Symbolic:
    dims = common_dims(*(x.dims for x in arrays))
    extents = _extents(dims)
    return arrays[0].like(
        dims, list(map(function, *(np.broadcast_to(x.numbers, extents).flat for x in arrays))), element
    )


@remembered
def elementwise(name: str, *operands: Any) -> Symbolic:
    arrays = promoted(operands, name in OF_FLOATS)
    return _mapped(*function_for(name, arrays[0].element), *arrays)


@remembered
def where(condition: Any, first: Any, second: Any) -> Symbolic:
    like = next(x for x in (condition, first, second) if isinstance(x, Symbolic))
    first, second = promoted((first, second), like=like)
    return _mapped(selected, first.element, cast(lifted(like, condition, BOOL), BOOL), first, second)


# Shapes.


def _within_item(x: Symbolic, axis: int) -> int:
    if x.dims[axis := normalize_axis_index(axis, x.ndim)] < 0:
        raise MixesItems
    return axis


@remembered
def indexed(x: Symbolic, index: Any) -> Symbolic:
    parts = list(index) if isinstance(index, tuple) else [index]
    if not all(
        part is None or part is ... or type(part) is slice or np.issubdtype(type(part), np.integer) for part in parts
    ):
        raise Untraceable("indexes with an array")
    place = parts.index(...) if ... in parts else len(parts)
    rest = x.ndim - sum(part is not None and part is not ... for part in parts)
    parts[place : place + 1] = [slice(None)] * rest
    numbers, old, dims = x.numbers[(*parts, ...)], iter(x.dims), []
    for part in parts:
        dim = 1 if part is None else next(old)
        if dim < 0 and part != slice(None):
            raise MixesItems
        if part is None or type(part) is slice:
            dims.append(dim if part is None or dim < 0 else len(range(dim)[part]))
    return x.like(tuple(dims), numbers)


def transposed(x: Symbolic, order: Sequence[int]) -> Symbolic:
    return x.like(tuple(x.dims[i] for i in order), x.numbers.transpose(order))


def broadcast(x: Symbolic, dims: Shape) -> Symbolic:
    if common_dims(x.dims, dims) != dims:
        raise MixesItems
    return x.like(dims, np.broadcast_to(x.numbers, _extents(dims)))


def reshaped(x: Symbolic, kept: int, extents: Sequence[int]) -> Symbolic:
    """Past its first `kept` dimensions."""
    if min(x.dims[kept:], default=0) < 0:
        raise MixesItems
    numbers = x.numbers.reshape(*x.numbers.shape[:kept], *extents) if kept or extents else x.numbers.reshape(())
    return x.like(x.dims[:kept] + numbers.shape[kept:], numbers)


def expanded(x: Symbolic, axes: int | Sequence[int]) -> Symbolic:
    """With new dimensions of extent 1."""
    rank = x.ndim + np.size(axes)
    new, old = normalize_axis_tuple(axes, rank), iter(x.dims)
    return x.like(tuple(1 if i in new else next(old) for i in range(rank)), x.numbers)


def concatenated(arrays: Sequence[Any], axis: int) -> Symbolic:
    """The other dimensions broadcast, since a constant has none that count items."""
    parts = promoted(arrays)
    (axis,) = {_within_item(x, axis) for x in parts}
    dims = common_dims(*((*x.dims[:axis], 1, *x.dims[axis + 1 :]) for x in parts))
    numbers = np.concatenate(
        [broadcast(x, (*dims[:axis], x.dims[axis], *dims[axis + 1 :])).numbers for x in parts], axis
    )
    return parts[0].like((*dims[:axis], numbers.shape[axis], *dims[axis + 1 :]), numbers)


def unstacked(x: Symbolic, axis: int = 0) -> tuple[Symbolic, ...]:
    axis = _within_item(x, axis)
    return tuple(indexed(x, (*[slice(None)] * axis, i)) for i in range(x.dims[axis]))


def folded(name: str, x: Symbolic, axes: int | Sequence[int] | None, keepdims: bool = False) -> Symbolic:
    """From left to right, and over several axes in C order."""
    gone = sorted(
        _within_item(x, axis) for axis in (range(x.ndim) if axes is None else normalize_axis_tuple(axes, x.ndim))
    )
    kept = [axis for axis in range(x.ndim) if axis not in gone]
    terms = unstacked(reshaped(transposed(x, kept + gone), len(kept), (-1,)), -1)
    total = reduce(lambda earlier, later: elementwise(name, earlier, later), terms)
    return expanded(total, gone) if keepdims else total


def contracted(arrays: Sequence[Any], labels: Sequence[Sequence[Hashable]], result: Sequence[Hashable]) -> Symbolic:
    """As einsum. Each product is rounded, and they are added from left to right."""
    order = list(dict.fromkeys([*result, *(label for own in labels for label in own)]))
    factors = []
    for x, own in zip(promoted(arrays), labels, strict=True):
        if len(set(own)) != x.ndim:
            raise Untraceable("takes a diagonal")
        x = transposed(x, [own.index(label) for label in order if label in own])
        factors.append(expanded(x, [i for i, label in enumerate(order) if label not in own]))
    product = reduce(lambda earlier, later: elementwise("multiply", earlier, later), factors)
    return folded("add", product, range(len(result), len(order)))
