"""From a user's operator to a program.

Shapes do not tell which dimensions belong to an item: arrays of shape (n, 2, 2) may be n matrices, or four columns. So
the operator is tried with the smallest items first, and with larger ones if it reaches across them.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .._types import DType, Shape
from .arithmetic import Complex, Untraceable, parts_of
from .operands import Misfit, Operands
from .program import Format, Program, input_values
from .stand_in import Branches, StandIn, is_grad_enabled
from .sweep import Sweep
from .symbolic import MOST_NUMBERS, MixesItems, Symbolic, broadcast, cast, promoted, remember
from .values import Value, in_order, leaves, real_dtype, register_dtype

_MOST_OPERATIONS = 4096
_MOST_HINTS = 1024
_last_ranks: dict[object, int] = {}  # by the operator's code; it only changes the order of the tries


class Trace(NamedTuple):
    rank: int  # of the dimensions that count items
    earlier: list[Symbolic]
    later: list[Symbolic]
    returned: list[Any]
    results: list[Symbolic]  # the same, with the shapes and dtypes of the arguments

    @property
    def items(self) -> list[Shape]:
        return [x.dims[self.rank :] for x in self.earlier]


def _size(dtype: DType, item: Shape) -> int:
    return math.prod(item) * (2 if dtype.kind == "c" else 1)


def _stand_ins(operands: Operands, rank: int, all_dims: Sequence[Shape]) -> list[Symbolic]:
    """The earlier arrays, and then the later."""
    items = [dims[rank:] for dims in all_dims]
    if not all(map(math.prod, items)):
        raise Untraceable("needs items of no numbers")
    if (count := sum(map(math.prod, items))) > MOST_NUMBERS:
        raise Untraceable(f"needs items of {count} numbers, but the most is {MOST_NUMBERS}")
    types = [register_dtype(x) for x, item in zip(operands.dtypes, items, strict=True) for _ in range(_size(x, item))]
    arrays: list[Symbolic] = []
    for name in "earlier", "later":
        values = iter(leaves(name, types))
        for dtype, dims, item in zip(operands.dtypes, all_dims, items, strict=True):
            numbers = [
                Complex(next(values), next(values)) if dtype.kind == "c" else next(values)
                for _ in range(math.prod(item))
            ]
            arrays.append(StandIn(operands.call, dtype.accumulator, dims, numbers))
    return arrays


def _all_dims(shapes: Sequence[Shape], rank: int) -> tuple[Shape, ...]:
    """An array with an extent of 1, where others count items, is broadcast."""
    labels = tuple(range(-1, -1 - rank, -1))
    if all(shape[:rank] == shapes[0][:rank] for shape in shapes):
        return tuple([labels + tuple(map(int, shape[rank:])) for shape in shapes])
    extents = [max(shape[i] for shape in shapes if i < len(shape)) for i in range(rank)]
    if any(own not in (1, n) for shape in shapes for own, n in zip(shape, extents, strict=False)):
        raise MixesItems
    if any(0 in shape[:rank] for shape in shapes):  # the others would be broadcast to nothing
        raise MixesItems
    return tuple(
        tuple(label if own == n else 1 for label, own, n in zip(labels, shape, extents, strict=False))
        + tuple(map(int, shape[rank:]))
        for shape in shapes
    )


def _fitted(operands: Operands, arguments: list[Symbolic], found: list[Any]) -> list[Symbolic]:
    results = []
    for i, (like, x) in enumerate(zip(arguments, found, strict=True)):
        x = x if isinstance(x, Symbolic) else promoted((like, x))[1]
        operands.require_kind(x.element, i)
        results.append(broadcast(cast(x, like.element), like.dims))
    if len(in_order(_values_of(results))) > _MOST_OPERATIONS:
        raise Untraceable(f"takes more than {_MOST_OPERATIONS} operations")
    return results


def _values_of(arrays: Sequence[Symbolic]) -> list[Value]:
    return [part for x in arrays for number in x.numbers.flat for part in parts_of(number)]


def _try(operands: Operands, function: Callable[..., list[Any]], shapes: Sequence[Shape], rank: int) -> Trace:
    call, all_dims = operands.call, _all_dims(shapes, rank)
    key = type(call), call.device, call.float_dtype(), rank, all_dims, *operands.dtypes
    stand_ins = remember(key, lambda: _stand_ins(operands, rank, all_dims))
    found, earlier, later = function(*stand_ins), stand_ins[: len(shapes)], stand_ins[len(shapes) :]

    def make() -> Trace:
        return Trace(rank, earlier, later, found, _fitted(operands, earlier, found))

    is_symbolic = all(isinstance(x, Symbolic) for x in found)
    return remember((Trace, earlier[0].serial, *[x.serial for x in found]), make) if is_symbolic else make()


def _ranks(shapes: Sequence[Shape], axis: int) -> list[int]:
    """In the order to try them. Those that broadcast come last, as they write an array that is then cut down."""
    ranks = range(max(map(len, shapes)), axis, -1)
    return sorted(ranks, key=lambda rank: any(shape[:rank] != shapes[0][:rank] for shape in shapes))


def _search(operands: Operands, function: Callable[..., list[Any]], shapes: Sequence[Shape]) -> Trace | list[Exception]:
    """Or else why each try failed."""
    hint = getattr(operands.fn, "__code__", type(operands.fn)), operands.axis, *map(len, shapes)
    failures: list[Exception] = []

    def attempt(rank: int) -> Trace | None:
        try:
            return _try(operands, function, shapes, rank)
        except (Branches, Misfit):
            raise
        except Exception as failure:  # if it is the operator's own fault, the other way will meet it too
            failures.append(failure)
            return None

    if (last := _last_ranks.get(hint)) and (found := attempt(last)):
        return found
    failures.clear()
    for rank in _ranks(shapes, operands.axis):
        if found := attempt(rank):
            if len(_last_ranks) > _MOST_HINTS:
                _last_ranks.clear()
            _last_ranks[hint] = rank
            return found
    return failures


def _by_way_of_jax(operands: Operands, shapes: Sequence[Shape]) -> Trace | list[Exception]:
    from .jaxpr import recorded

    try:
        replay = recorded(operands.apply, [*shapes] * 2, [dtype.accumulator.name for dtype in operands.dtypes] * 2)
    except (Branches, Misfit):
        raise
    except Exception:  # it is not written for JAX
        return []
    return _search(operands, replay, shapes)


def trace(operands: Operands) -> Trace | str:
    """Or else the reason why there is no program."""
    try:
        return _trace(operands)
    except Branches as fault:
        raise TypeError(operands.call.says(str(fault))).with_traceback(fault.__traceback__) from None


def _trace(operands: Operands) -> Trace | str:
    shapes = [tuple(x.shape) for x in operands.arrays]
    xp = operands.call.xp
    has_gradient = operands.call.library == "PyTorch" and any(x.requires_grad for x in operands.arrays)
    token = is_grad_enabled.set(xp.is_grad_enabled if has_gradient and xp.is_grad_enabled() else None)
    try:
        failures = _search(operands, operands.apply, shapes)
    finally:
        is_grad_enabled.reset(token)
    if isinstance(failures, Trace):
        return failures
    if "jax" in sys.modules and (
        operands.call.library == "JAX" or not all(isinstance(x, Untraceable) for x in failures)
    ):
        failures = _by_way_of_jax(operands, shapes) or failures
        if isinstance(failures, Trace):
            return failures
    cause = next((x for x in reversed(failures) if not isinstance(x, MixesItems)), failures[-1])
    return f"fn {cause}" if isinstance(cause, Untraceable) else f"tracing fn raised {type(cause).__name__}: {cause}"


def sweep_of(operands: Operands, traced: Trace, form: str, reverse: bool, has_start: bool, has_offsets: bool) -> Sweep:
    """Its inputs are the arrays, then any initial values, and then any offsets."""

    def make() -> Sweep:
        items = list(zip(operands.dtypes, traced.items, strict=True))
        outputs = [Format(real_dtype(dtype), _size(dtype, item)) for dtype, item in items]
        inputs = outputs + [Format(dtype.accumulator, count) for dtype, count in outputs if has_start]
        numbers, finish = [x for item in input_values(inputs) for x in item], _values_of(traced.earlier)
        program = Program(
            inputs, outputs, numbers[len(finish) :], numbers[: len(finish)], _values_of(traced.results), finish
        )
        written = tuple((dtype.name, item) for dtype, item in items)
        return Sweep(*program.encoded(), len(inputs), written, form, traced.rank, operands.axis, reverse, has_offsets)

    return remember(
        (
            Sweep,
            form,
            operands.axis,
            reverse,
            has_start,
            has_offsets,
            *[x.serial for x in traced.results],
            traced.earlier[0].serial,
        ),
        make,
    )
