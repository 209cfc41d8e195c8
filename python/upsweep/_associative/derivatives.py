"""The derivatives of a program's scan are scans of other programs, and so can be differentiated again.

The forward mode scans each number together with its tangent.

For the reverse mode, let P be the prefix before a range of items, T their total, and H the gradient that their
results give to P. Since the operator f is associative, two adjacent ranges L and R join as

    P = P[L]        T = f(T[L], T[R])        H = H[L] + (df/dP at P[L], T[L])' H[R]

That is associative too. So a scan of (P, T, H) from the other end tells each item the gradient of the prefix after it,
and one step of the chain rule then gives its own.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from .._types import DType
from .chain_rule import Slope, gradients, or_zeros, plus, tangents
from .program import IS_FIRST, IS_LAST, Format, Program, input_values
from .values import Value, leaves, leaves_read, substituted


class Slot(NamedTuple):
    """An array that holds the tangent or the gradient of an input or an output."""

    owner: int
    dtype: DType  # a real one
    is_complex: bool


def _formats(slots: Sequence[Slot], owners: Sequence[Format]) -> list[Format]:
    return [Format(slot.dtype, owners[slot.owner].numbers) for slot in slots]


def _places(slots: Sequence[Slot], owners: Sequence[Format]) -> list[int]:
    """Of the owners' numbers, among those of all such arrays."""
    arrays = input_values(owners)
    return [number.datum for slot in slots for number in arrays[slot.owner]]


def _conjugated(numbers: Sequence[Value], slots: Sequence[Slot], owners: Sequence[Format]) -> list[Value]:
    """The gradient of a complex number is the conjugate of those of its parts, as in JAX."""
    are_imaginary = [slot.is_complex and i % 2 for slot in slots for i in range(owners[slot.owner].numbers)]
    return [-x if is_imaginary else x for x, is_imaginary in zip(numbers, are_imaginary, strict=True)]


def _added_inputs(program: Program, formats: list[Format]) -> list[Value]:
    return [x for item in input_values(program.inputs + formats)[len(program.inputs) :] for x in item]


def _varying(program: Program, places: Sequence[int]) -> list[int]:
    """The numbers of the state that vary with those of the inputs."""
    inputs = _added_inputs(replace(program, inputs=[]), program.inputs)
    of_inputs = {i: inputs[i] for i in places}
    slopes = [tangents(routine, input=of_inputs) for routine in (program.start, program.lift)]
    found: set[int] = set()
    while more := {i for each in slopes for i, slope in enumerate(each) if slope} - found:
        found |= more
        of_state = {i: program.lift[i] for i in found}
        slopes = [tangents(program.combine, earlier=of_state, later=of_state)]
    return sorted(found)


def tangent_program(program: Program, sources: Sequence[Slot], targets: Sequence[Slot]) -> Program:
    """Its inputs are the program's, and then the tangents `sources`. Its outputs are the tangents `targets`."""
    added, places = _formats(sources, program.inputs), _places(sources, program.inputs)
    varying = _varying(program, places)
    of_leaves = {"input": dict(zip(places, _added_inputs(program, added), strict=True))}
    for name in "earlier", "later":
        duals = leaves(name, [program.state[i] for i in varying], len(program.state))
        of_leaves[name] = dict(zip(varying, duals, strict=True))

    def slopes(routine: list[Value], indices: Sequence[int]) -> list[Value]:
        roots = [routine[i] for i in indices]
        return or_zeros(tangents(roots, **of_leaves), roots)

    start, lift, combine = (routine and routine + slopes(routine, varying) for routine in program.routines[:3])
    finish = slopes(program.finish, _places(targets, program.outputs))
    return Program(program.inputs + added, _formats(targets, program.outputs), start, lift, combine, finish)


class Adjoint(NamedTuple):
    prefixes: Program | None  # an exclusive scan of the inputs, for those numbers of P that the other reads
    backward: Program  # an exclusive scan from the other end, of the inputs, the gradients and those prefixes


def adjoint_programs(program: Program, form: str, given: Sequence[Slot], needed: Sequence[Slot]) -> Adjoint:
    """From the gradients `given` of some outputs to those `needed` of some inputs."""
    added, places = _formats(given, program.outputs), _places(needed, program.inputs)
    of_outputs = _conjugated(_added_inputs(program, added), given, program.outputs)
    step = _BackwardStep(program, form, dict(zip(_places(given, program.outputs), of_outputs, strict=True)), places)
    finish = _conjugated(step.finish(), needed, program.inputs)
    backward = Program(
        program.inputs + added, _formats(needed, program.inputs), [], step.lift(), step.combine(), finish
    ).pruned()

    # The prefixes that it reads come in an array for each type.
    state = program.state
    read = sorted(leaves_read(backward.lift + backward.finish, "prefix"), key=lambda i: (state[i].name, i))
    types = [state[i] for i in read]
    formats = [Format(dtype, types.count(dtype)) for dtype in dict.fromkeys(types)]
    prefix = dict(zip(read, _added_inputs(backward, formats), strict=True))
    earlier = leaves("earlier", state)
    return Adjoint(
        replace(program, outputs=formats, finish=[earlier[i] for i in read]) if read else None,
        replace(
            backward,
            inputs=backward.inputs + formats,
            lift=substituted(backward.lift, prefix=prefix),
            finish=substituted(backward.finish, prefix=prefix),
        ),
    )


class _BackwardStep:
    """The routines of the scan of (P, T, H). In it, the program's first item is the last."""

    def __init__(self, program: Program, form: str, of_outputs: dict[int, Value], places: list[int]) -> None:
        self.program, self.places = program, places
        self.is_exclusive = form == "exclusive"
        self.size = len(program.state)
        self.varying = _varying(program, places)
        self.types = program.state * 2 + [program.state[i] for i in self.varying]
        self.is_first, self.is_last = IS_LAST, IS_FIRST
        if form == "total":
            of_outputs = {i: self.is_last.select(x, 0) for i, x in of_outputs.items()}
        self.of_outputs = [of_outputs.get(i) for i in range(len(program.finish))]

        self.item = self._at_item(program.lift)
        self.before = self._unless_alone(leaves("prefix", program.state), self.item)  # in place of junk
        after = self._unless_alone(substituted(program.combine, earlier=self.before, later=self.item), self.item)
        self.prefix = self.before if self.is_exclusive else after
        self.of_prefix = self._through(program.finish, self.of_outputs, "earlier", earlier=self.prefix)

    def lift(self) -> list[Value]:
        return self.before + self.item + self._of_varying(self._of_before([None] * self.size))

    def combine(self) -> list[Value]:
        (_, right_total, of_right), (before, left_total, of_left) = map(self._split, ("earlier", "later"))
        through_left = self._through(self.program.combine, of_right, "earlier", earlier=before, later=left_total)
        total = substituted(self.program.combine, earlier=left_total, later=right_total)
        return before + total + self._of_varying(list(map(plus, of_left, through_left)))

    def finish(self) -> list[Value]:
        program = self.program
        of_rest = [x and self.is_last.select(0, x) for x in self._split("earlier")[2]]
        of_after = self._of_after(of_rest)
        joined = self._through(program.combine, of_after, "later", earlier=self.before, later=self.item)
        of_item = self._unless_alone(or_zeros(joined, self.item), or_zeros(of_after, self.item))
        if self.is_exclusive:
            of_item = [self.is_last.select(0, x) for x in of_item]
        terms = [
            self._through(program.lift, of_item, "input"),
            self._through(program.finish, self.of_outputs, "input", earlier=self.prefix),
        ]
        if program.start:
            of_start = [x and self.is_first.select(x, 0) for x in self._of_before(of_rest)]
            terms.append(self._through(program.start, of_start, "input"))
        inputs = [x for item in input_values(program.inputs) for x in item]
        totals: list[Slope] = [None] * len(self.places)
        for term in terms:
            totals = [plus(total, term[i]) for total, i in zip(totals, self.places, strict=True)]
        return or_zeros(totals, [inputs[i] for i in self.places])

    def _at_item(self, roots: Sequence[Value], **state: Sequence[Value]) -> list[Value]:
        return substituted(roots, flag=(self.is_first, self.is_last), **state)

    def _unless_alone(self, usual: list[Value], alone: list[Value]) -> list[Value]:
        """The second is for an item with nothing before it."""
        return usual if self.program.start else list(map(self.is_first.select, alone, usual))

    def _through(self, routine: list[Value], slopes: Sequence[Slope], name: str, **state: list[Value]) -> list[Slope]:
        """The gradients of a routine's leaves of one name, where its states have these values."""
        given = {i: slope for i, slope in enumerate(slopes) if slope}
        seeds = [Value("seed", x.dtype, datum=i) if i in given else None for i, x in enumerate(routine)]
        count = sum(numbers for _, numbers in self.program.inputs) if name == "input" else self.size
        found = gradients(routine, seeds, name, count)
        placed = iter(substituted([x for x in found if x], flag=(self.is_first, self.is_last), seed=given, **state))
        return [x and next(placed) for x in found]

    def _of_after(self, of_rest: Sequence[Slope]) -> list[Slope]:
        """The gradient of the prefix after an item, given what the later items give it."""
        return list(of_rest if self.is_exclusive else map(plus, of_rest, self.of_prefix))

    def _of_before(self, of_rest: Sequence[Slope]) -> list[Slope]:
        of_after = self._of_after(of_rest)
        found = self._through(self.program.combine, of_after, "earlier", earlier=self.before, later=self.item)
        return list(map(plus, found, self.of_prefix)) if self.is_exclusive else found

    def _of_varying(self, slopes: Sequence[Slope]) -> list[Value]:
        return or_zeros([slopes[i] for i in self.varying], [self.item[i] for i in self.varying])

    def _split(self, name: str) -> tuple[list[Value], list[Value], list[Slope]]:
        """P, T and H of an operand."""
        numbers, size = leaves(name, self.types), self.size
        slopes = dict(zip(self.varying, numbers[2 * size :], strict=True))
        return numbers[:size], numbers[size : 2 * size], [slopes.get(i) for i in range(size)]
