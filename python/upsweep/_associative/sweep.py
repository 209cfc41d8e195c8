"""The primitive that scans with a program."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from .. import _native
from .._primitives.base import Arrays, Blank, Outline, Primitive, with_extent
from .._types import Array, DType, Shape, named
from .derivatives import Slot, adjoint_programs, tangent_program
from .program import Program
from .values import real_dtype

if TYPE_CHECKING:
    from .._libraries.base import Call
    from .._libraries.framework import Framework

Item = tuple[str, Shape]
"""The name of an array's dtype, and its shape past the dimensions that count items."""

_dtype_named = lru_cache(named)


def _slot(owner: int, dtype: DType) -> Slot:
    return Slot(owner, real_dtype(dtype), dtype.kind == "c")


@dataclass(unsafe_hash=True)
class Sweep(Primitive):
    """Its inputs are the program's, which broadcast in their first `rank` dimensions, and then any offsets."""

    code: bytes
    constants: bytes
    arrays: int  # the program's inputs
    items: tuple[Item, ...]  # of its outputs
    form: str
    rank: int
    along: int  # the axis, from the front: the arrays differ in rank
    reverse: bool
    has_offsets: bool

    axis = None
    is_variadic = True

    @property
    def inputs(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("elems",) * self.arrays + ("offsets",) * self.has_offsets

    @property
    def results(self) -> int:  # type: ignore[override]
        return len(self.items)

    def _extents(self, arrays: Sequence[Any]) -> Shape:
        """Of the dimensions that count items."""
        extents = tuple(arrays[0].shape[: self.rank])
        for array in arrays[1:]:
            if (own := array.shape[: self.rank]) != extents:
                extents = tuple(new if old == 1 else old for old, new in zip(extents, own, strict=True))
        return extents

    def _operand(self, call: Call, array: Array, extents: Shape) -> Array:
        """The kernel broadcasts all the dimensions on one side of the axis, or none."""
        own = tuple(array.shape[: self.rank])
        if own != extents:
            parts = slice(self.along), slice(self.along, self.along + 1), slice(self.along + 1, None)
            wanted = [n for part in parts for n in (own if all(n == 1 for n in own[part]) else extents)[part]]
            array = call.xp.broadcast_to(array, (*wanted, *array.shape[self.rank :]))
        return call.dense(array)

    def compute(self, call: Call, *inputs: Array) -> Arrays:
        arrays = inputs[: self.arrays]
        extents = self._extents(arrays)
        written = with_extent(extents, self.along, 1) if self.form == "total" else extents
        return call.launch(
            _native.program,
            *(self.code, self.constants, self.form, self.rank, self.along, self.reverse, self.arrays, self.results),
            call.dense(inputs[-1]) if self.has_offsets else None,
            *[self._operand(call, array, extents) for array in arrays],
            *[Blank(written + shape, _dtype_named(dtype)) for dtype, shape in self.items],
        )

    def refuses_data(self, *inputs: Array) -> bool:
        return self.has_offsets

    def batch(self, call: Framework, size: int, inputs: Arrays, are_mapped: Sequence[bool]) -> Arrays:
        if any(are_mapped[self.arrays :]):
            return call.loop(self, size, inputs, are_mapped)
        arrays = [x if is_mapped else x[None] for x, is_mapped in zip(inputs[: self.arrays], are_mapped, strict=False)]
        return call.apply(replace(self, rank=self.rank + 1, along=self.along + 1), *arrays, *inputs[self.arrays :])

    def keeps(self) -> tuple[bool, ...]:
        return (True,) * len(self.inputs) + (False,) * self.results

    def _known_inputs(self, call: Framework, known: Arrays) -> tuple[Arrays, Arrays]:
        """The program's, and any offsets. JAX gives no values of inputs that the results are linear in."""
        arrays = [call.full(x.shape, 0, call.dtype(x)) if type(x) is Outline else x for x in known[: self.arrays]]
        return tuple(arrays), known[self.arrays : len(self.inputs)]

    def tangents(self, call: Framework, known: Arrays, of_inputs: Arrays) -> Arrays:
        arrays, offsets = self._known_inputs(call, known)
        given = {i: x for i, x in enumerate(of_inputs) if x is not None and call.dtype(known[i]).kind in "fc"}
        sweep, targets = _tangent_sweep(self, tuple(_slot(i, call.dtype(x)) for i, x in given.items()))
        found = dict(zip(targets, call.apply(sweep, *arrays, *given.values(), *offsets), strict=True))
        return tuple(map(found.get, range(self.results)))

    def gradients(self, call: Framework, known: Arrays, of_results: Arrays, needs: Sequence[bool]) -> Arrays:
        arrays, offsets = self._known_inputs(call, known)
        given = {i: x for i, x in enumerate(of_results) if x is not None and call.dtype(x).kind in "fc"}
        extents = self._extents(arrays)

        def item_of(array: Array) -> Item:
            is_summed = tuple(array.shape[: self.rank]) != extents
            dtype = call.dtype(array).accumulator if is_summed else call.dtype(array)
            return dtype.name, tuple(map(int, array.shape[self.rank :]))

        needed = {i: item_of(x) for i, x in enumerate(arrays) if needs[i]}
        slots = tuple(_slot(i, call.dtype(x)) for i, x in given.items())
        forward, backward = _adjoint_sweeps(self, slots, tuple(needed.items()))
        prefixes = call.apply(forward, *arrays, *offsets) if forward else ()
        found = dict(zip(needed, call.apply(backward, *arrays, *given.values(), *prefixes, *offsets), strict=True))
        return tuple(call.summed_like(found[i], arrays[i]) if i in found else None for i in range(len(needs)))

    def of_program(self, program: Program, items: Sequence[Item], **changes: Any) -> Sweep:
        """Another one on the same lines."""
        code, constants = program.encoded()
        return replace(self, code=code, constants=constants, arrays=len(program.inputs), items=tuple(items), **changes)


@lru_cache(256)
def _tangent_sweep(sweep: Sweep, sources: tuple[Slot, ...]) -> tuple[Sweep, list[int]]:
    """And the outputs whose tangents it gives."""
    targets = [_slot(i, named(dtype)) for i, (dtype, _) in enumerate(sweep.items) if named(dtype).kind in "fc"]
    program = tangent_program(Program.decoded(sweep.code, sweep.constants), sources, targets)
    owners = [slot.owner for slot in targets]
    return sweep.of_program(program, [sweep.items[i] for i in owners]), owners


@lru_cache(256)
def _adjoint_sweeps(
    sweep: Sweep, given: tuple[Slot, ...], needed: tuple[tuple[int, Item], ...]
) -> tuple[Sweep | None, Sweep]:
    slots = [_slot(i, named(dtype)) for i, (dtype, _) in needed]
    prefixes, backward = adjoint_programs(Program.decoded(sweep.code, sweep.constants), sweep.form, given, slots)
    second = sweep.of_program(backward, [item for _, item in needed], form="exclusive", reverse=not sweep.reverse)
    if prefixes is None:
        return None, second
    return sweep.of_program(
        prefixes, [(x.dtype.name, (x.numbers,)) for x in prefixes.outputs], form="exclusive"
    ), second
