"""A program's four routines, and its code. program_job.hpp says what they mean, and program_code.hpp how they lie."""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from .._types import DType, named
from .values import OPERATIONS, TRUTH, Value, in_order, leaves, leaves_read, register_dtype, substituted

# In the order of `element_types` in builtins.hpp.
_TYPES = tuple(
    map(named, ("bool", *(f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("", "u")))),
) + tuple(map(named, ("float16", "bfloat16", "float32", "float64")))

IS_FIRST, IS_LAST = leaves("flag", (TRUTH, TRUTH))


class Format(NamedTuple):
    """The item of an array."""

    dtype: DType  # a real one
    numbers: int


def input_values(formats: Sequence[Format]) -> list[list[Value]]:
    """The leaves for the numbers of each array."""
    numbers = iter(leaves("input", [register_dtype(dtype) for dtype, count in formats for _ in range(count)]))
    return [list(islice(numbers, count)) for _, count in formats]


class Code(NamedTuple):
    """The constants stand apart, so that a kernel serves all their values."""

    words: bytes
    constants: bytes


@dataclass
class Program:
    inputs: list[Format]
    outputs: list[Format]
    start: list[Value]
    lift: list[Value]
    combine: list[Value]
    finish: list[Value]

    @property
    def state(self) -> list[DType]:
        return [value.dtype for value in self.lift]

    @property
    def routines(self) -> tuple[list[Value], ...]:
        return self.start, self.lift, self.combine, self.finish

    def pruned(self) -> Program:
        """Without the numbers of the state that no output depends on."""
        needed = leaves_read(self.finish, "earlier") or {0}
        while more := leaves_read([self.combine[i] for i in needed], "earlier", "later") - needed:
            needed |= more
        kept = sorted(needed)
        earlier, later = (
            dict(zip(kept, leaves(name, [self.state[i] for i in kept]), strict=True)) for name in ("earlier", "later")
        )
        return replace(
            self,
            start=self.start and [self.start[i] for i in kept],
            lift=[self.lift[i] for i in kept],
            combine=substituted([self.combine[i] for i in kept], earlier=earlier, later=later),
            finish=substituted(self.finish, earlier=earlier),
        )

    def encoded(self) -> Code:
        return _Assembler(self.pruned()).code()

    @staticmethod
    def decoded(words: bytes, constants: bytes | None = None) -> Program:
        """Without their bytes, the constants are leaves named "argument"."""
        rest = iter(array("i", words))
        input_count, output_count, state_count, constant_count, _, *lengths = islice(rest, 9)
        inputs, outputs = (
            [Format(_TYPES[next(rest)], next(rest)) for _ in range(n)] for n in (input_count, output_count)
        )
        state, types = ([_TYPES[code] for code in islice(rest, n)] for n in (state_count, constant_count))
        given = [x for item in input_values(inputs) for x in item]
        given += [IS_FIRST, IS_LAST, *leaves("earlier", state), *leaves("later", state)]
        written = sum(count for _, count in outputs)
        pool = leaves("argument", types)
        if constants is not None:
            pool = [Value("constant", x.dtype, datum=constants[8 * x.datum :][: x.dtype.size]) for x in pool]
        registers = dict(enumerate(given)) | dict(enumerate(pool, len(given) + max(state_count, written)))

        def routine(length: int, results: int) -> list[Value]:
            for _ in range(length):
                _execute(rest, registers)
            return [registers[len(given) + i] for i in range(results)] if length else []

        return Program(inputs, outputs, *map(routine, lengths, (state_count, state_count, state_count, written)))


_ARITIES = {"select": 3} | dict.fromkeys(("copy", "convert", "negate", "absolute", "sqrt", "exp", "log", "log1p"), 1)


def _execute(words: Iterator[int], registers: dict[int, Value]) -> None:
    operation, dtype, _, result, *sources = islice(words, 7)
    name = OPERATIONS[operation]
    operands = tuple(registers[i] for i in sources[: _ARITIES.get(name, 2)])
    registers[result] = operands[0] if name == "copy" else Value(name, _TYPES[dtype], operands)


def _without_repeats(roots: Sequence[Value]) -> list[Value]:
    """The same results, with one value for all that are computed alike."""
    first: dict[object, Value] = {}
    found: dict[Value, Value] = {}
    for value in in_order(roots):
        alike = value.name, value.dtype, tuple(found[x] for x in value.operands), value.datum
        found[value] = first.setdefault(alike, Value(*alike))
    return [found[root] for root in roots]


class _Assembler:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.routines = [_without_repeats(routine) for routine in program.routines]
        found = [(x.dtype, x.datum) for routine in self.routines for x in in_order(routine) if x.name == "constant"]
        self.constants = {each: i for i, each in enumerate(dict.fromkeys(found))}

        flags, state = sum(count for _, count in program.inputs), len(program.lift)
        self.firsts = {"input": 0, "flag": flags, "earlier": flags + 2, "later": flags + 2 + state}
        self.first_result = flags + 2 + 2 * state
        self.first_constant = self.first_result + max(state, len(program.finish))
        self.first_temporary = self.end = self.first_constant + len(self.constants)

    def code(self) -> Code:
        program = self.program
        routines = [self._instructions(routine) for routine in self.routines]
        words = [len(program.inputs), len(program.outputs), len(program.lift), len(self.constants)]
        words += [self.end - self.first_temporary, *map(len, routines)]
        words += [word for dtype, count in program.inputs + program.outputs for word in (_TYPES.index(dtype), count)]
        words += map(_TYPES.index, program.state + [dtype for dtype, _ in self.constants])
        words += [word for routine in routines for instruction in routine for word in instruction]
        return Code(array("i", words).tobytes(), b"".join(bits * (8 // len(bits)) for _, bits in self.constants))

    def _register_of(self, leaf: Value) -> int:
        if leaf.name == "constant":
            return self.first_constant + self.constants[leaf.dtype, leaf.datum]
        return self.firsts[leaf.name] + int(leaf.datum)

    def _instructions(self, results: list[Value]) -> list[tuple[int, ...]]:
        # Each result needs an instruction of its own.
        results = [x if x.operands and x not in results[:i] else x.then("copy") for i, x in enumerate(results)]
        values = in_order(results)
        registers = {x: self._register_of(x) for x in values if not x.operands}
        registers |= {x: self.first_result + i for i, x in enumerate(results)}
        last_readers = {operand: x for x in values for operand in x.operands}
        free = list(range(self.first_temporary, self.end))[::-1]
        instructions = []
        for value in filter(lambda x: x.operands, values):
            if value not in registers:
                registers[value] = free.pop() if free else self.end
                self.end = max(self.end, registers[value] + 1)
            sources = [registers[x] for x in value.operands]
            types = _TYPES.index(value.dtype), _TYPES.index(value.operands[-1].dtype)
            padded = (sources + sources[-1:] * 2)[:3]
            instructions.append((OPERATIONS.index(value.name), *types, registers[value], *padded))
            ended = [registers[x] for x in dict.fromkeys(value.operands) if last_readers[x] is value]
            free += [register for register in ended if register >= self.first_temporary]
        return instructions
