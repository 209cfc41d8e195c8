"""One rank's part in a call on a sharded array, for `upsweep.mpi` and `upsweep.distributed` alike.

Those modules only supply a `Link`. The protocol is the library's, and it also tells every rank of an exception in the
code here.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from . import _native
from ._float_mode import in_ieee_mode
from ._fold import deliver, is_written_directly, number_bytes, plan, reduced_shape, takes_result
from ._libraries import Call, begin
from ._recurrence import broadcast_operands, is_number, result_dtype
from ._types import Array, DType, DTypeLike, Number, Operator

Parts: TypeAlias = tuple[Any, list[int]]
"""A buffer, and the bytes of its part for each rank. It is a memoryview, or for the GPU an address."""

AllToAll: TypeAlias = Callable[[Parts, Parts], object]

Exchange: TypeAlias = tuple[Callable[..., object], int]
"""mpi4py's `Sendrecv` and `PROC_NULL`. A Python function would run signal handlers, and so could skip a message."""

Link: TypeAlias = tuple[int, int, Exchange | None, AllToAll | None, AllToAll | None]
"""The members of the `transport` in include/upsweep/detail/abi/shards.hpp, from `rank` on."""


@in_ieee_mode
def _together(function: str, link: Link, arrays: tuple[Array, ...], own_part: Callable[[Call, object], Array]) -> Array:
    results = []
    _native.on_every_rank(function, link, lambda ranks: results.append(own_part(begin(function, *arrays), ranks)))
    return results[0]


def _plain(call: Call, name: str, value: Array, kinds: str = "biufc") -> Array:
    array = call.array(name, value, kinds)
    call.require_values("it sends messages from the host", array)
    call.refuse_gradient(name, array)
    return array


def _walkable(call: Call, array: Array) -> Array:
    """The library needs one stride to walk all the axes but the sharded one."""
    return array if array.ndim <= 2 else call.dense(array)


class _Lines:
    """Arrays of one shape, as the library takes them: an axis in the middle is moved to the front."""

    def __init__(self, call: Call, axis: int | None, *arrays: Array) -> None:
        self._call = call
        flattened = [call.along(array, axis) for array in arrays]
        first, self.axis = flattened[0]
        self.shape = tuple(first.shape)
        self.is_moved = 0 < self.axis < first.ndim - 1
        self.index = 0 if self.is_moved else self.axis
        self.arrays = [call.xp.moveaxis(x, self.axis, 0) if self.is_moved else x for x, _ in flattened]

    def scan_into(self, out: Array, dtype: DType, write: Callable[[Array], object], *, is_direct: bool) -> Array:
        call = self._call
        is_direct = is_direct and not self.is_moved and _walkable(call, out) is out
        write(y := out if is_direct else call.empty(tuple(self.arrays[0].shape), dtype))
        return deliver(call, call.xp.moveaxis(y, 0, self.axis) if self.is_moved else y, out)


def scan(
    function: str,
    link: Link,
    x: Array,
    op: Operator,
    axis: int | None,
    exclusive: bool,
    initial: Number,
    dtype: DTypeLike,
    out: Array,
) -> Array:
    def own_part(call: Call, ranks: object) -> Array:
        lines = _Lines(call, axis, _plain(call, "x", x))
        fold = plan(call, lines.arrays[0], op, is_scan=True, initial=initial, dtype=dtype, out=out)
        options = lines.index, op, "exclusive" if exclusive else "inclusive", fold.initial, None
        return lines.scan_into(
            out,
            fold.dtype,
            lambda y: call.run(_native.shard, ranks, _walkable(call, fold.items), y, *options),
            is_direct=is_written_directly(call, fold, lines.shape, out),
        )

    return _together(function, link, (x,), own_part)


def reduce(
    function: str, link: Link, x: Array, op: Operator, axis: int | None, initial: Number, dtype: DTypeLike
) -> Array:
    if (found := _native.try_reduce_shard(function, link, x, op, axis, dtype, initial)) is not None:
        return found

    def own_part(call: Call, ranks: object) -> Array:
        lines = _Lines(call, axis, _plain(call, "x", x))
        fold = plan(call, lines.arrays[0], op, is_scan=False, initial=initial, dtype=dtype)
        y = call.empty(reduced_shape(lines.shape, lines.axis, keepdims=False), fold.dtype)
        call.run(_native.shard, ranks, _walkable(call, fold.items), y, lines.index, op, "total", fold.initial, None)
        return call.result(y)

    return _together(function, link, (x,), own_part)


def segmented_scan(
    function: str, link: Link, x: Array, op: Operator, flags: Array, exclusive: bool, initial: Number
) -> Array:
    def own_part(call: Call, ranks: object) -> Array:
        items = call.vector("x", _plain(call, "x", x))
        heads = call.vector("flags", _plain(call, "flags", flags, "biuf"), "biuf")
        fold = plan(call, items, op, is_scan=True, initial=initial)
        y = call.empty(tuple(items.shape), fold.dtype)
        form = "exclusive" if exclusive else "inclusive"
        call.run(_native.shard, ranks, fold.items, y, 0, op, form, fold.initial, heads)
        return call.result(y)

    return _together(function, link, (x, flags), own_part)


def linear_recurrence(
    function: str, link: Link, a: Array, b: Array, axis: int | None, initial: Number, out: Array
) -> Array:
    def own_part(call: Call, ranks: object) -> Array:
        given = [x if is_number(x) else _plain(call, name, x) for name, x in (("a", a), ("b", b))]
        if initial is not None:  # NumPy's scalars and arrays of no dimensions have a say in the dtype
            given.append(initial if is_number(initial) else _plain(call, "initial", initial))
        dtype = result_dtype(call, given)
        *operands, shape = broadcast_operands(call, given[0], given[1], dtype)
        lines = _Lines(call, axis, *(call.xp.broadcast_to(x, shape) for x in operands))
        start = b"" if initial is None else number_bytes(call, initial, dtype)
        operands = [_walkable(call, x) for x in lines.arrays]
        return lines.scan_into(
            out,
            dtype,
            lambda h: call.run(_native.recurrence_shard, ranks, *operands, h, lines.index, start),
            is_direct=out is not None and takes_result(call, out, lines.shape, dtype, *operands),
        )

    return _together(function, link, (b, a), own_part)
