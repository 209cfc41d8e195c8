"""The short way for a call that is like an earlier one: of an array, or a flat tuple or list, with no other arrays.

The operator still runs. If it returns the very stand-ins that it did before, it is the same program.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from operator import is_
from typing import Any, NamedTuple

from .. import _native
from .._libraries import Call
from .._types import DType
from .operands import Combine, Operands
from .sweep import Sweep
from .symbolic import Symbolic, note, recall
from .tracing import Trace
from .trees import Tree


class _Precedent(NamedTuple):
    traced: Trace
    sweep: Sweep
    call: Call
    float_dtype: DType  # in PyTorch it is a setting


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
    is_symbolic = all(isinstance(x, Symbolic) for x in traced.returned)  # any other array could change
    if is_plain and is_symbolic and len({x.shape[: traced.rank] for x in arrays}) == 1:
        key = _key(operands.fn, elems, sweep.form, axis, sweep.reverse)
        note(key, _Precedent(traced, sweep, call, call.float_dtype()))


def try_as_before(fn: Combine, elems: Tree, form: str, axis: int, reverse: bool) -> Tree:
    """None if it declines. It has no errors of its own."""
    try:
        if (precedent := recall(_key(fn, elems, form, axis, reverse))) is None:
            return None
        traced, sweep, call, float_dtype = precedent
        returned = fn(_like(elems, traced.earlier), _like(elems, traced.later))
    except Exception:  # the full path will meet it again
        return None
    arrays, results = _as_sequence(elems), _as_sequence(returned)
    is_nested_alike = (results is returned) == (arrays is elems) and len(results) == len(arrays)
    if not (is_nested_alike and all(map(is_, results, traced.returned)) and call.float_dtype() is float_dtype):
        return None
    found = _native.try_program(arrays, sweep.code, sweep.constants, form, sweep.rank, sweep.along, reverse)
    if found is not None and form == "total":
        found = [x[(*[slice(None)] * sweep.along, 0)] for x in found]
    return found and _like(elems, found)
