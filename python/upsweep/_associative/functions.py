"""The scan and the reduction of any operator, and the choice between their two ways."""

from __future__ import annotations

from typing import Literal, NamedTuple

from .._compiling import compiled_with_operator
from .._libraries import Call, begin
from .._segments import segment_offsets
from .._types import Array
from .levels import Levels
from .operands import Combine, Operands
from .shortcut import set_precedent, try_as_before
from .sweep import Sweep
from .tracing import Trace, sweep_of, trace
from .trees import Tree


class Explanation(NamedTuple):
    way: Literal["one pass", "level by level"]
    reason: str


def _trace(operands: Operands, fallback: bool) -> Trace | None:
    if isinstance(traced := trace(operands), Trace):
        return traced
    if not fallback:
        raise TypeError(operands.call.says(f"fallback is False, but the call must go level by level: {traced}"))
    return None


def _in_one_pass(
    operands: Operands, traced: Trace, sweep: Sweep, starts: list[Array] | None, offsets: Array
) -> list[Array]:
    call, rank = operands.call, traced.rank

    def padded(x: Array) -> Array:
        return x if x.ndim >= rank else x[(..., *[None] * (rank - x.ndim))]

    def cut(x: Array, dims: tuple[int, ...]) -> Array:
        """The result for an array that was broadcast."""
        if len(dims) >= rank and 1 not in dims[:rank]:
            return x
        return call.dense(x[(*(slice(None if dim < 0 else 1) for dim in dims[:rank]), *[0] * (rank - len(dims)))])

    inputs = list(map(padded, operands.arrays))
    for x, item in zip(map(padded, starts or ()), traced.items, strict=False):
        inputs.append(x if x.shape[rank:] == item else call.xp.broadcast_to(x, (*x.shape[:rank], *item)))
    if offsets is not None:
        inputs.append(offsets)
    results = call.apply(sweep, *inputs)
    return [cut(x, like.dims) for x, like in zip(results, traced.earlier, strict=True)]


def _on_host_if_given_so(call: Call, offsets: Array) -> Array:
    """Level by level, the offsets are read on the host. So under a tracer, those that are there must stay there."""
    return segment_offsets(call if call.owns(offsets) else begin(call.function, offsets), offsets)


@compiled_with_operator
def associative_scan(
    fn: Combine,
    elems: Tree,
    reverse: bool = False,
    axis: int = 0,
    *,
    initial: Tree = None,
    exclusive: bool = False,
    offsets: Array = None,
    fallback: bool = True,
) -> Tree:
    """The running totals of `elems` along `axis` under any associative `fn(earlier, later)`.

    `elems` is an array, or nested tuples, lists and dicts of arrays. `fn` is ordinary array code that takes two such
    nests and returns one. `initial` is nested alike, with a number or an array that lacks the axis for each array. An
    `exclusive` scan needs it. `offsets` cut the axis into segments that each start afresh.

    If `fn` can be traced, the scan takes one pass. Otherwise it goes level by level in the arrays' own library, unless
    `fallback` is False. `explain_associative` tells which.

    >>> associative_scan(lambda earlier, later: np.where(later == 0, earlier, later), np.array([3, 0, 0, 5, 0]))
    array([3, 3, 3, 5, 5])
    """
    is_simple = initial is None and offsets is None and not exclusive
    if is_simple and (found := try_as_before(fn, elems, "inclusive", axis, reverse)) is not None:
        return found
    operands = Operands("associative_scan", fn, elems, axis, initial)
    with operands.call as call:
        if exclusive and initial is None:
            raise ValueError(call.says("an exclusive scan needs initial, since fn has no known identity"))
        starts = operands.initial()
        if traced := _trace(operands, fallback):
            offsets = None if offsets is None else segment_offsets(call, offsets)
            form = "exclusive" if exclusive else "inclusive"
            sweep = sweep_of(operands, traced, form, bool(reverse), bool(starts), offsets is not None)
            if is_simple:
                set_precedent(operands, elems, axis, traced, sweep)
            return operands.nested(_in_one_pass(operands, traced, sweep, starts, offsets))
        offsets = None if offsets is None else _on_host_if_given_so(call, offsets)
        return operands.nested(Levels(operands, starts).scan(reverse, exclusive, offsets))


@compiled_with_operator
def associative_reduce(fn: Combine, elems: Tree, axis: int = 0, *, initial: Tree = None, fallback: bool = True) -> Tree:
    """The last result of `associative_scan`, without the axis. An empty axis needs `initial`.

    >>> associative_reduce(np.matmul, np.array([[[1, 1], [1, 0]]] * 10))
    array([[89, 55],
           [55, 34]])
    """
    if initial is None and (found := try_as_before(fn, elems, "total", axis, False)) is not None:
        return found
    operands = Operands("associative_reduce", fn, elems, axis, initial)
    with operands.call as call:
        starts, traced = operands.initial(), _trace(operands, fallback)
        if operands.length == 0:
            if starts is None:
                raise ValueError(call.says("the axis is empty, and fn has no known identity; give initial"))
            spread = zip(operands.spread(starts, 1), operands.dtypes, strict=True)
            totals = [call.join([call.cast(x, dtype)]) for x, dtype in spread]
        elif traced:
            sweep = sweep_of(operands, traced, "total", reverse=False, has_start=bool(starts), has_offsets=False)
            if initial is None:
                set_precedent(operands, elems, axis, traced, sweep)
            totals = _in_one_pass(operands, traced, sweep, starts, None)
        else:
            totals = [call.join([x]) for x in Levels(operands, starts).reduce()]  # one item's would be a view
        return operands.nested([x[(*[slice(None)] * operands.axis, 0, ...)] for x in totals])


def explain_associative(fn: Combine, elems: Tree, axis: int = 0) -> Explanation:
    """Which `way` `associative_scan` and `associative_reduce` take with these arguments, and the `reason`.

    >>> explain_associative(np.matmul, np.ones((9, 2, 2)))
    Explanation(way='one pass', reason='fn is traced for items of the shapes (2, 2)')
    >>> explain_associative(np.hypot, np.ones(9))
    Explanation(way='level by level', reason='fn calls hypot')
    """
    operands = Operands("explain_associative", fn, elems, axis)
    with operands.call:
        if not isinstance(traced := trace(operands), Trace):
            return Explanation("level by level", traced)
        return Explanation("one pass", f"fn is traced for items of the shapes {', '.join(map(str, traced.items))}")
