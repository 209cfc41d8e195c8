"""The derivatives of straight-line code, in both modes. A tangent or a gradient is None where it is zero."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from .values import Value, constant, in_order

Slope: TypeAlias = Value | None


def _weight(value: Value, own: Value) -> Value:
    """The share of one operand in a log_add_exp. An operand of -inf has none."""
    return own.then("equal", float("-inf")).select(0, (own - value).then("exp"))


# For each operand, what turns its tangent into the value's. They are all their own transposes. Of two equal
# operands an extreme takes the second: an even split would not be associative.
_RULES: dict[str, tuple[Callable[..., Value] | None, ...]] = {
    "convert": (lambda t, v, x: t,),
    "select": (None, lambda t, v, c, x, y: c.select(t, 0), lambda t, v, c, x, y: c.select(0, t)),
    "add": (lambda t, v, x, y: t, lambda t, v, x, y: t),
    "subtract": (lambda t, v, x, y: t, lambda t, v, x, y: -t),
    "multiply": (lambda t, v, x, y: t * y, lambda t, v, x, y: t * x),
    "divide": (lambda t, v, x, y: t / y, lambda t, v, x, y: -(t / y * v)),
    "minimum": (lambda t, v, x, y: x.then("less", y).select(t, 0), lambda t, v, x, y: x.then("less", y).select(0, t)),
    "maximum": (lambda t, v, x, y: y.then("less", x).select(t, 0), lambda t, v, x, y: y.then("less", x).select(0, t)),
    "negate": (lambda t, v, x: -t,),
    "absolute": (lambda t, v, x: x.then("equal", 0).select(0, x.then("less", 0).select(-t, t)),),
    "sqrt": (lambda t, v, x: t / (v + v),),
    "exp": (lambda t, v, x: t * v,),
    "log": (lambda t, v, x: t / x,),
    "log1p": (lambda t, v, x: t / (x + 1),),
    "log_add_exp": (lambda t, v, x, y: t * _weight(v, x), lambda t, v, x, y: t * _weight(v, y)),
}


def _paths(value: Value) -> Iterator[tuple[Value, Callable[..., Value]]]:
    """The operands that have an effect on its tangent, each with its rule."""
    is_detached = value.name == "convert" and value.operands[0].dtype is value.dtype
    if value.operands and value.dtype.kind == "f" and not is_detached:
        for operand, rule in zip(value.operands, _RULES[value.name], strict=True):
            if rule is not None and operand.dtype.kind == "f":
                yield operand, rule


def plus(first: Slope, second: Slope) -> Slope:
    return second if first is None else first if second is None else first + second


def or_zeros(slopes: Sequence[Slope], like: Sequence[Value]) -> list[Value]:
    return [slope or constant(0, x.dtype) for slope, x in zip(slopes, like, strict=True)]


def tangents(roots: Sequence[Value], **of_leaves: dict[int, Value]) -> list[Slope]:
    """Given those of some leaves, by their names and indices."""
    found: dict[Value, Slope] = {}
    for value in in_order(roots):
        total = of_leaves.get(value.name, {}).get(value.datum)
        for operand, rule in _paths(value):
            if (tangent := found[operand]) is not None:
                total = plus(total, rule(tangent, value, *value.operands).to(value.dtype))
        found[value] = total
    return [found[root] for root in roots]


def gradients(roots: Sequence[Value], of_roots: Sequence[Slope], name: str, count: int) -> list[Slope]:
    """Those of the leaves of one name."""
    found: dict[Value, Slope] = {}
    for root, gradient in zip(roots, of_roots, strict=True):
        found[root] = plus(found.get(root), gradient)
    of_leaves: list[Slope] = [None] * count
    for value in reversed(in_order(roots)):
        if (gradient := found.get(value)) is None:
            continue
        if value.name == name:
            of_leaves[value.datum] = plus(of_leaves[value.datum], gradient)
        for operand, rule in _paths(value):
            found[operand] = plus(found.get(operand), rule(gradient, value, *value.operands).to(operand.dtype))
    return of_leaves
