"""The numbers of a program: real scalars of 32 or 64 bits, each a leaf or an operation on others."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from .._libraries.rounding import as_accumulator
from .._types import INT32, DType, named

# In the order of `operation` in program_code.hpp.
OPERATIONS = (
    *("copy", "convert", "select", "add", "subtract", "multiply", "divide", "minimum", "maximum"),
    *("less", "less_equal", "equal", "bit_and", "bit_or", "bit_xor", "shift_left", "shift_right"),
    *("negate", "absolute", "sqrt", "exp", "log", "log1p", "log_add_exp"),
)
TRUTH = named("uint32")

Operand: TypeAlias = "Value | float"


class Value:
    """A leaf has no operands. Its `datum` is the bytes of a "constant", or else its index among those of its name."""

    __slots__ = ("datum", "dtype", "name", "operands")

    def __init__(self, name: str, dtype: DType, operands: tuple[Value, ...] = (), datum: Any = None) -> None:
        self.name, self.dtype, self.operands, self.datum = name, dtype, operands, datum

    def then(self, name: str, *others: Operand) -> Value:
        """An operation on this and others of its type."""
        dtype = TRUTH if name in ("less", "less_equal", "equal") else self.dtype
        return Value(name, dtype, (self, *(constant(other, self.dtype) for other in others)))

    def to(self, dtype: DType) -> Value:
        return self if dtype is self.dtype else Value("convert", dtype, (self,))

    def detached(self) -> Value:
        """The same number, with no derivative."""
        return Value("convert", self.dtype, (self,))

    def select(self, first: Operand, second: Operand) -> Value:
        """Of a truth value. At least one of the two is a `Value`."""
        dtype = next(x.dtype for x in (first, second) if isinstance(x, Value))
        return Value("select", dtype, (self, constant(first, dtype), constant(second, dtype)))

    def __add__(self, other: Operand) -> Value:
        return self.then("add", other)

    def __sub__(self, other: Operand) -> Value:
        return self.then("subtract", other)

    def __mul__(self, other: Operand) -> Value:
        return self.then("multiply", other)

    def __truediv__(self, other: Operand) -> Value:
        return self.then("divide", other)

    def __neg__(self) -> Value:
        return self.then("negate") if self.dtype.kind == "f" else constant(0, self.dtype) - self


def constant(number: Operand, dtype: DType) -> Value:
    if isinstance(number, Value):
        return number
    with np.errstate(over="ignore"):
        return Value("constant", dtype, datum=as_accumulator(number, dtype).tobytes())


def leaves(name: str, dtypes: Iterable[DType], first: int = 0) -> list[Value]:
    return [Value(name, dtype, datum=i) for i, dtype in enumerate(dtypes, first)]


def real_dtype(dtype: DType) -> DType:
    return named(f"float{4 * dtype.size}") if dtype.kind == "c" else dtype


def register_dtype(dtype: DType) -> DType:
    """What a program holds such a number in, or each part of it."""
    if dtype.size >= 4 or dtype.kind == "f":
        return real_dtype(dtype).accumulator
    return INT32 if dtype.kind == "i" else TRUTH


def in_order(roots: Sequence[Value]) -> list[Value]:
    """All that they depend on, each after its operands. Going depth first keeps few alive at a time."""
    done: dict[Value, None] = {}
    pending = list(reversed(roots))
    while pending:
        if missing := [x for x in pending[-1].operands if x not in done]:
            pending.append(missing[0])
        else:
            done[pending.pop()] = None
    return list(done)


def substituted(roots: Sequence[Value], **given: Sequence[Value] | dict[int, Value]) -> list[Value]:
    """The same computation, with other values for the leaves of those names."""
    found: dict[Value, Value] = {}
    for value in in_order(roots):
        if value.operands:
            found[value] = Value(value.name, value.dtype, tuple(found[x] for x in value.operands))
        else:
            found[value] = given[value.name][value.datum] if value.name in given else value
    return [found[root] for root in roots]


def leaves_read(roots: Sequence[Value], *names: str) -> set[int]:
    return {value.datum for value in in_order(roots) if value.name in names}
