"""The short way for a call that is like an earlier one: of an array, or a flat tuple or list, with no other arrays.

The operator still runs. If it returns the very stand-ins that it did before, it is the same program.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from operator import is_
from typing import Any, NamedTuple

from .. import _native
from .._types import Array, DType
from .operands import Combine, Operands
from .sweep import Sweep
from .symbolic import note, recall
from .tracing import Trace
from .trees import Tree


class _Precedent(NamedTuple):
    traced: Trace
    float_dtype: DType  # PyTorch's is a setting
    sweep: Sweep


def _as_sequence(tree: Tree) -> Sequence[Any]:
    return tree if type(tree) is tuple or type(tree) is list else (tree,)


def _like(elems: Tree, leaves: Sequence[Any]) -> Tree:
    return type(elems)(leaves) if type(elems) is tuple or type(elems) is list else leaves[0]


def _key(fn: Combine, elems: Tree, *options: object) -> Hashable:
    arrays = [(type(x), x.dtype, x.shape) for x in _as_sequence(elems)]
    return getattr(fn, "__code__", type(fn)), *options, *map(type, options), *arrays


def set_precedent(operands: Operands, elems: Tree, axis: int, traced: Trace, sweep: Sweep) -> None:
    call, arrays = operands.call, _as_sequence(elems)
    is_flat = len(arrays) == len(operands.arrays) and all(map(call.owns, arrays))
    is_plain = is_flat and call.library != "JAX" and call.has_values(arrays[0])
    if is_plain and len({x.shape[: traced.rank] for x in arrays}) == 1:
        note(_key(operands.fn, elems, sweep.form, axis, sweep.reverse), _Precedent(traced, call.float_dtype(), sweep))


def try_as_before(fn: Combine, elems: Tree, form: str, axis: int, reverse: bool) -> Tree:
    """None if it declines. It has no errors of its own."""
    try:
        if (precedent := recall(_key(fn, elems, form, axis, reverse))) is None:
            return None
        traced, float_dtype, sweep = precedent
        returned = fn(_like(elems, traced.earlier), _like(elems, traced.later))
    except Exception:  # the full path will meet it again
        return None
    is_same = type(returned) is type(_like(elems, traced.returned)) and len(_as_sequence(returned)) == len(
        traced.returned
    )
    if not (
        is_same
        and all(map(is_, _as_sequence(returned), traced.returned))
        and traced.earlier[0].call.float_dtype() is float_dtype
    ):
        return None
    found: list[Array] | None = _native.try_program(
        _as_sequence(elems), sweep.code, sweep.constants, form, sweep.rank, sweep.along, reverse
    )
    if found is not None and form == "total":
        found = [x[(*[slice(None)] * sweep.along, 0)] for x in found]
    return found and _like(elems, found)
