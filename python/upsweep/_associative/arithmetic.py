"""What each element-wise function does to one number of any dtype, in the operations that a program has.

A bool is 0 or 1. A narrow integer is computed in 32 bits, and wrapped after each operation. A complex number is a pair.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from .._types import BOOL, DType, named
from .values import Value, constant, real_dtype, register_dtype


class Untraceable(Exception):
    """Its text says what the operator does, and follows the word "it"."""


@dataclass
class Complex:
    real: Value
    imag: Value


Number: TypeAlias = Value | Complex


def parts_of(number: Number) -> tuple[Value, ...]:
    return (number.real, number.imag) if isinstance(number, Complex) else (number,)


def number_of(given: Any, dtype: DType) -> Number:
    """From one of Python's."""
    register = register_dtype(dtype)
    if dtype.kind == "c":
        return Complex(constant(given.real, register), constant(given.imag, register))
    return constant(given, register)


def wrapped(x: Value, dtype: DType) -> Value:
    if dtype.kind not in "iu" or dtype.size >= 4:
        return x
    spare = 32 - 8 * dtype.size
    return x.then("shift_left", spare).then("shift_right", spare)


def _not(x: Value) -> Value:
    return x.then("bit_xor", 1)


def converted(x: Number, given: DType, dtype: DType) -> Number:
    register = register_dtype(dtype)
    if dtype.kind == "b":
        is_zero, *rest = (part.then("equal", 0) for part in parts_of(x))
        return _not(is_zero.then("bit_and", *rest) if rest else is_zero)
    real, *imag = parts_of(x)
    if dtype.kind == "c":
        return Complex(real.to(register), imag[0].to(register) if imag else constant(0, register))
    return real.to(register) if given.kind == "b" else wrapped(real.to(register), dtype)


def _floor_division(x: Value, y: Value) -> tuple[Value, Value]:
    """The quotient and the remainder, as in Python. Both are 0 for a divisor of 0, as in NumPy."""
    quotient = x / y
    rest = y.then("equal", 0).select(0, x - quotient * y)
    if x.dtype.kind == "u":
        return quotient, rest
    overshot = _not(rest.then("equal", 0)).then("bit_and", rest.then("bit_xor", y).then("less", 0))
    return overshot.select(quotient - 1, quotient), overshot.select(rest + y, rest)


def _complex_quotient(x: Complex, y: Complex) -> Complex:
    """By Smith's method, which squares nothing and so seldom overflows."""
    is_flat = y.imag.then("absolute").then("less_equal", y.real.then("absolute"))
    large, small = is_flat.select(y.real, y.imag), is_flat.select(y.imag, y.real)
    first, second = is_flat.select(x.real, x.imag), is_flat.select(x.imag, x.real)
    ratio = small / large
    scale = constant(1, ratio.dtype) / (large + small * ratio)
    imag = is_flat.select(second - first * ratio, first * ratio - second)
    return Complex((first + second * ratio) * scale, imag * scale)


def _modulus(x: Complex) -> Value:
    real, imag = x.real.then("absolute"), x.imag.then("absolute")
    large, small = real.then("maximum", imag), real.then("minimum", imag)
    is_even = large.then("equal", small)  # as two zeros are, whose ratio is NaN
    ratio = is_even.select(1, small) / is_even.select(1, large)
    return large * (ratio * ratio + 1).then("sqrt")


def _sign(x: Value) -> Value:
    positive = constant(0, x.dtype).then("less", x).select(1, x.detached())
    return positive if x.dtype.kind == "u" else x.then("less", 0).select(-1, positive)


def _operation(name: str) -> Callable[..., Value]:
    return lambda x, *others: x.then(name, *others)


def _by_parts(name: str) -> Callable[..., Complex]:
    return lambda *given: Complex(*(x.then(name, *rest) for x, *rest in zip(*map(parts_of, given), strict=True)))


def _complex_equal(x: Complex, y: Complex) -> Value:
    return x.real.then("equal", y.real).then("bit_and", x.imag.then("equal", y.imag))


def _is_nan(x: Value) -> Value:
    return _not(x.then("equal", x))


def _skipping_nan(name: str) -> Callable[..., Value]:
    return lambda x, y: _is_nan(x).select(y, _is_nan(y).select(x, x.then(name, y)))


# By NumPy's names, and then by the kinds of number.
_FUNCTIONS: dict[str, dict[str, Callable[..., Any]]] = {
    "add": {"b": _operation("bit_or"), "iuf": Value.__add__, "c": _by_parts("add")},
    "subtract": {"iuf": Value.__sub__, "c": _by_parts("subtract")},
    "multiply": {
        "b": _operation("bit_and"),
        "iuf": Value.__mul__,
        "c": lambda x, y: Complex(x.real * y.real - x.imag * y.imag, x.real * y.imag + x.imag * y.real),
    },
    "divide": {"f": Value.__truediv__, "c": _complex_quotient},
    "truncated_divide": {"iu": Value.__truediv__},
    "floor_divide": {"iu": lambda x, y: _floor_division(x, y)[0]},
    "remainder": {"iu": lambda x, y: _floor_division(x, y)[1]},
    "fmod": {"iu": lambda x, y: y.then("equal", 0).select(0, x - x / y * y)},
    "negative": {"iuf": Value.__neg__, "c": _by_parts("negate")},
    "positive": {"iufc": lambda x: x},
    "absolute": {"bu": lambda x: x, "i": lambda x: x.then("maximum", -x), "f": _operation("absolute"), "c": _modulus},
    "sign": {"iuf": _sign},
    "conjugate": {"biuf": lambda x: x, "c": lambda x: Complex(x.real, -x.imag)},
    "real": {"biuf": lambda x: x, "c": lambda x: x.real},
    "imag": {"biuf": lambda x: constant(0, x.dtype), "c": lambda x: x.imag},
    "complex": {"f": Complex},
    "detach": {"biuf": Value.detached, "c": lambda x: Complex(x.real.detached(), x.imag.detached())},
    **{name: {"biuf": _operation(name)} for name in ("minimum", "maximum", "less", "less_equal")},
    "fmin": {"biuf": _skipping_nan("minimum")},
    "fmax": {"biuf": _skipping_nan("maximum")},
    "greater": {"biuf": lambda x, y: y.then("less", x)},
    "greater_equal": {"biuf": lambda x, y: y.then("less_equal", x)},
    "equal": {"biuf": _operation("equal"), "c": _complex_equal},
    "not_equal": {"biuf": lambda x, y: _not(x.then("equal", y)), "c": lambda x, y: _not(_complex_equal(x, y))},
    "isnan": {"biuf": _is_nan},
    "isinf": {"f": lambda x: x.then("absolute").then("equal", float("inf"))},
    "isfinite": {"f": lambda x: x.then("absolute").then("less", float("inf"))},
    **{f"bitwise_{name}": {"biu": _operation(f"bit_{name}")} for name in ("and", "or", "xor")},
    "invert": {"b": _not, "iu": lambda x: -x - 1},
    "left_shift": {"iu": _operation("shift_left")},
    "right_shift": {"iu": _operation("shift_right")},
    **{name: {"f": _operation(name)} for name in ("sqrt", "exp", "log", "log1p")},
    "logaddexp": {"f": _operation("log_add_exp")},
}
ELEMENTWISE = tuple(_FUNCTIONS)
OF_FLOATS = frozenset(("divide", "sqrt", "exp", "log", "log1p", "logaddexp", "isinf", "isfinite"))
"""The functions that first make floats of integers."""

_TESTS = frozenset(
    ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal", "isnan", "isinf", "isfinite")
)
_MAY_OVERFLOW = frozenset(
    ("add", "subtract", "multiply", "truncated_divide", "floor_divide", "negative", "absolute", "invert", "left_shift")
)


def function_for(name: str, dtype: DType) -> tuple[Callable[..., Number], DType]:
    """For operands of that dtype, with the result's."""
    found = next((function for kinds, function in _FUNCTIONS[name].items() if dtype.kind in kinds), None)
    if found is None:
        raise Untraceable(f"applies {name} to {dtype}")
    if name in _TESTS:
        return found, BOOL
    if name == "complex":
        return found, named(f"complex{16 * dtype.size}")
    if name in _MAY_OVERFLOW and dtype.kind in "iu":
        return lambda *operands: wrapped(found(*operands), dtype), dtype
    return found, real_dtype(dtype) if name in ("absolute", "real", "imag") else dtype


def selected(condition: Value, first: Number, second: Number) -> Number:
    parts = list(map(condition.select, parts_of(first), parts_of(second)))
    return Complex(*parts) if isinstance(first, Complex) else parts[0]
